// Measures a graph and its rivals in its owner's own memory.
#pragma once

#include <mutex>
#include <string>
#include <vector>

#include "harness/api/imported_graph.hpp"
#include "harness/measure/comparison.hpp"

namespace fatkernel {

/// The row of the graph as it was given.
inline constexpr const char* original_strategy = "original";

/// Two threads that timed at once would time each other's work, so each holds this meanwhile.
[[nodiscard]] std::unique_lock<std::mutex> take_turn_to_measure();

struct GraphComparison {
  DeviceSpec device;
  std::vector<Measurement> measurements;  ///< The original's, and then one for each rival.
  std::string why_not_measured{};  ///< As a phrase. If it is not empty, there are no measurements.
};

/// Waits for the GPU, and saves the named buffers. It restores them whatever happens, short of a
/// fault. If the graph does not give what its nodes give one by one, every row is wrong.
GraphComparison compare_with_original(const std::string& name, const ImportedGraph& imported,
                                      std::vector<Strategy> rivals, Settings settings);

}  // namespace fatkernel
