// What the diagnosis knows of a run besides its trace. It is plain data, so the rules can be tested
// on recorded runs.
#pragma once

#include <cstddef>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "harness/model/result.hpp"
#include "harness/plan/task_analysis.hpp"

namespace fatkernel {

struct KnownTask {
  std::string what;  ///< Its kernel's name, or the sort of work that it is.
  std::vector<TaskId> needs{};
  BlockResources alone{};  ///< All 0 unless it is a kernel.
  double alone_us = 0;     ///< For a fill or a memset, a modelled upper bound.
  double bus_bytes = 0;    ///< Modelled: what it moves that L2 does not hold.
  double flops = 0;        ///< 0 unless it declares them.

  [[nodiscard]] bool is_kernel() const { return alone.threads > 0; }
  [[nodiscard]] bool is_copy() const { return !is_kernel() && what == "copy"; }
  [[nodiscard]] bool is_event() const { return !is_kernel() && what == "event"; }
};

struct KnownStep {
  std::vector<TaskId> tasks;
  std::size_t lane = 0;
  std::vector<StepId> after{};   ///< The steps that must end first, its own lane's too.
  std::vector<StepId> beside{};  ///< The step that must only have started all its blocks.
  BlockResources footprint{};    ///< All 0 unless it is a launch.
  std::size_t sms = 0;           ///< That it may use.
  bool loops = false;            ///< Its blocks take several turns or tickets each.

  [[nodiscard]] bool is_launch() const { return footprint.threads > 0; }
};

/// The same plan with one carve-out for all its launches, verified and timed in turns with it.
struct CarveOutTrial {
  bool settled = false;  ///< It was timed, or there was nothing to change.
  int pct = 0;
  Summary before_us{};
  Summary after_us{};

  [[nodiscard]] bool helped() const {
    return after_us.median < before_us.median && !is_tie(before_us, after_us);
  }
};

struct RunFacts {
  DeviceSpec device;
  Times times;
  double trace_overhead_pct = 0;
  bool as_graph = false;
  std::size_t hardware_queues = 0;
  std::vector<KnownTask> tasks{};
  std::vector<KnownStep> steps{};
  CarveOutTrial carve_out{};
  std::size_t early_launches = 0;  ///< That begin before the one that they wait for has ended.
  std::set<std::string> slower_strategies{};  ///< In the same run, by either clock.
  std::string fastest_strategy{};             ///< Empty unless it is faster by both.
};

/// `row` must have times, and be that of `plan`.
RunFacts gather_facts(const TaskAnalysis& analysis, const Plan& plan, const Row& row,
                      std::size_t hardware_queues);

/// Adds how the mix's other rows of the same cache state compare with the run of `facts`.
void add_rivals(std::span<const Row> rows, RunFacts& facts);

}  // namespace fatkernel
