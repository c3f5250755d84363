// Which tasks to put in block chains.
#pragma once

#include <cstddef>
#include <functional>
#include <vector>

#include "harness/plan/grouping.hpp"

namespace fatkernel {

struct ChainingRule {
  std::size_t most_threads = 1024;  ///< That one chain may have in a level.
  /// No more tasks join a chain after this many of ChainFinder's steps, of about 100 ns each.
  std::size_t most_steps = SIZE_MAX;
  /// Tasks are chained only with others of their number here. It may be `ungrouped`.
  Grouping sorts{};
};

/// Steps on lane 0, in which tasks follow each other in block chains for as long as those stay
/// narrow. The other tasks are fused level by level, by `grouping`. Each grid has its tasks in the
/// given order. Empty if no chain was found.
std::vector<Step> chain_tasks(const TaskAnalysis& analysis, const ChainingRule& rule,
                              const Grouping& grouping, std::vector<TaskId> order);

/// Cuts blocks into pieces of this many threads, in the launches where that gives narrower chains.
/// False if there are none.
bool cut_chains(std::vector<Step>& steps, const TaskAnalysis& analysis, std::size_t piece_threads);

/// Lets the blocks of launches with more than `waves` over the GPU take several chains each. False
/// if there are none.
bool coarsen_chains(std::vector<Step>& steps, const TaskAnalysis& analysis, double waves);

}  // namespace fatkernel
