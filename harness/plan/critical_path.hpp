// Schedules work that cannot all be fused, such as a graph of a library's kernels.
#pragma once

#include <cstddef>
#include <vector>

#include "harness/plan/task_analysis.hpp"

namespace fatkernel {

struct ListSchedule {
  std::size_t max_lanes = 1;
  /// What a wait for another lane is taken to cost. More keeps short work on its neighbours' lane.
  double crossing_us = 1;
  bool uses_slack = false;
  bool waits_ahead = false;
};

/// Takes the steps by the longest measured path from each, puts each on the lane where it can start
/// soonest, and links the lanes with few waits. The steps must stand after their dependencies.
std::vector<Step> schedule_steps(const TaskAnalysis& analysis, std::vector<Step> steps,
                                 const ListSchedule& rule);

/// Graphs that are scheduled so. None if every task can be rewritten, since fusing serves those.
std::vector<Plan> plan_by_critical_path(const Problem& problem);

}  // namespace fatkernel
