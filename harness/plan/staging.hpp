// Cuts groups of tasks into launches. Every edge leads to a later stage or stays inside one launch,
// so the launches never form a cycle.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "harness/plan/grouping.hpp"

namespace fatkernel {

/// For each task, the number of its stage.
using Stages = std::vector<std::size_t>;

/// Each task as early as its dependencies allow, in a stage after theirs.
Stages earliest_levels(const Dependencies& dependencies);
/// The same number of stages, with each task as late as it can be.
Stages latest_levels(const Dependencies& dependencies);
/// A new stage begins only where an edge leaves its group, for launches that keep their own edges.
Stages phases(const Dependencies& dependencies, const Grouping& grouping);

/// Every task, in an order of its own. All but `longest_blocks` put a task after its dependencies.
enum class TaskOrder : std::uint8_t {
  by_level,
  longest_blocks,
  earliest_start,  ///< By the time at which it could start, and then the longest path from it.
  critical_path,   ///< By the longest path from it.
};
std::vector<TaskId> order_tasks(const TaskAnalysis& analysis, TaskOrder order);

/// A step for each group in each stage, all on lane 0, with the tasks of each stage in the given
/// order. A group's step has the form `form`.
std::vector<Step> make_steps(const TaskAnalysis& analysis, const Grouping& grouping,
                             const Stages& stages, std::vector<TaskId> order, Form form);

/// For each step, the earlier steps that hold a task which one of its own depends on.
Dependencies step_dependencies(const std::vector<Step>& steps, const Dependencies& dependencies);

}  // namespace fatkernel
