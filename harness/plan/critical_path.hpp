// Schedules work that cannot all be fused, such as a graph of a library's kernels.
#pragma once

#include <cstddef>
#include <vector>

#include "harness/plan/task_analysis.hpp"

namespace fatkernel {

/// Takes the steps by the longest measured path from each, puts each on the lane where it can start
/// soonest, and links the lanes with few waits. The steps must stand after their dependencies.
Plan schedule_steps(const TaskAnalysis& analysis, std::vector<Step> steps, std::size_t max_lanes);

/// Graphs that are scheduled so. None if every task can be rewritten, since fusing serves those.
std::vector<Plan> plan_by_critical_path(const Problem& problem);

}  // namespace fatkernel
