// What a comparison found. A value that was not measured is absent, never 0.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "harness/model/device_spec.hpp"
#include "harness/model/statistics.hpp"
#include "harness/model/trace.hpp"

namespace fatkernel {

/// What names the cause: clocks and traces alone, or a model of the hardware as well.
enum class Basis : std::uint8_t { measured, modelled };

constexpr const char* name_of(Basis basis) {
  return basis == Basis::measured ? "measured" : "modelled";
}

/// One thing that limits a run. docs/diagnosis.md lists the causes.
struct Finding {
  std::string cause;  ///< For programs: "block-slots", or "unclear".
  std::string title;  ///< For people: "Block slots are full".
  Basis basis = Basis::measured;
  std::string evidence{};  ///< Whole sentences, as is the remedy.
  std::string remedy{};

  friend bool operator==(const Finding&, const Finding&) = default;
};

enum class Cache : std::uint8_t { warm, cold };
enum class Status : std::uint8_t { ok, wrong, skipped };

constexpr const char* name_of(Cache cache) { return cache == Cache::warm ? "warm" : "cold"; }
constexpr const char* name_of(Status status) {
  if (status == Status::ok) return "ok";
  return status == Status::wrong ? "wrong" : "skipped";
}

/// The runs of a plan that fall clearly apart from those that are reported.
struct OtherMode {
  double gpu_us = 0;
  double share_pct = 0;  ///< Of all the samples.
};

struct Times {
  bool gated = true;  ///< Whether all the work was queued before the first event fired.
  std::size_t samples = 0;
  Summary gpu_us{};
  double wall_us = 0;
  double submit_us = 0;
  std::optional<OtherMode> other_mode{};
  /// Set if the plan is slower behind the gate than a whole free run is. The other figures are then
  /// those of free runs, and this is its GPU time when it is queued ahead.
  std::optional<double> gated_us{};

  /// Whether it is ungated because the host could not queue it all ahead.
  [[nodiscard]] bool blocks_host() const { return !gated && !gated_us; }
};

/// One mix under one strategy and cache state.
struct Row {
  std::string mix;
  std::string params{};  ///< The point of a sweep, as "name=value name=value".
  std::string strategy;
  Cache cache = Cache::warm;
  std::string device{};
  Status status = Status::skipped;
  std::string plan{};                      ///< The summary of the plan that was timed.
  std::vector<std::string> explanation{};  ///< What the planner did and why, a line each.
  std::string note{};                      ///< Why the row is wrong or skipped, or a caution.
  std::size_t tasks = 0;
  std::optional<std::size_t> launches{};
  std::optional<Times> times{};  ///< Present if and only if the status is ok.
  std::optional<double> speedup{};
  std::optional<double> floor_us{};        ///< Modelled.
  std::optional<double> tune_s{};          ///< Planning, verifying and racing the candidates.
  std::optional<double> search_speedup{};  ///< What the local search gained, if anything.
  std::optional<SmMetrics> sm{};
  std::optional<double> trace_overhead_pct{};
  std::string limit{};                          ///< The cause of the first finding.
  std::vector<Finding> findings{};              ///< What limits it, the greatest first.
  std::map<std::string, double> extras{};       ///< A study's own columns of numbers,
  std::map<std::string, std::string> labels{};  ///< and of text.

  void add_note(const std::string& text) { note += note.empty() ? text : "; " + text; }
};

/// Rows by the name of their table: "mixes", "sweeps" or a study's.
using Tables = std::map<std::string, std::vector<Row>>;

/// The table of the mixes themselves, which gets the fullest display and has its traces stored.
inline constexpr const char* mixes_table = "mixes";

/// Where, when and how a run was made.
struct RunContext {
  DeviceSpec gpu;
  std::string driver;  ///< The CUDA version that it supports, which many releases share.
  std::string toolkit;
  std::string commit;
  std::string date;
  std::map<std::string, std::string> settings;
  std::string driver_release{};  ///< Such as "580.178.04". Empty if it is not known.
  /// The tables that were recorded by themselves from a commit other than `commit`, by that commit.
  std::map<std::string, std::vector<std::string>> other_commits{};
};

}  // namespace fatkernel
