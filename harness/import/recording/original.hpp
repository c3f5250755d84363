// How the program itself ran a recorded stretch, and what it would take to run it faster.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "harness/model/result.hpp"
#include "harness/plan/strategy.hpp"
#include "harness/record/recording.hpp"

namespace fatkernel::record {

inline constexpr const char* original_strategy = "original";
inline constexpr const char* captured_strategy = "captured";

struct HostWait {
  std::string call{};
  std::string task{};  ///< The last before it.
  std::size_t line = 0;
  std::size_t bytes_read = 0;  ///< Downloaded since the wait before.
  bool is_last = false;        ///< No task follows it.
};

struct Original {
  std::string description{};  ///< Of the program and the stretch.
  /// `original`, and unless that is a graph, `captured`, which is the same order as one.
  std::vector<Strategy> strategies{};
  std::vector<HostWait> waits{};
  bool changes_memory = true;
  bool shares_memory = false;         ///< Some that changes is managed or mapped.
  bool needs_whole_gpu = false;       ///< A launch might not fit in a partition.
  std::vector<std::string> limits{};  ///< On edges and fusion, as sentences.

  [[nodiscard]] bool is_graph() const { return strategies.size() == 1; }
};

/// Short of its last two members. `mix` has a task for each of the recording's.
Original describe_original(const Recording& recording, const Mix& mix);

/// Sentences on where the host waited. Empty if it did not.
std::vector<std::string> describe_waits(const Original& original);

/// Sentences on how to get what the rows of one cache state show can be gained. `auto_plan` is the
/// plan of that strategy's row.
std::vector<std::string> advise(const Original& original, std::span<const Row> rows,
                                const std::optional<Plan>& auto_plan);

}  // namespace fatkernel::record
