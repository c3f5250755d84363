// Which tasks may share a launch. Staging then decides which of them do.
#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include "harness/plan/task_analysis.hpp"

namespace fatkernel {

/// For each task its group's number, or `ungrouped` if it is launched alone.
using Grouping = std::vector<std::size_t>;
inline constexpr std::size_t ungrouped = no_limit;

struct GroupingRule {
  /// The share of its own occupancy that every kernel must keep when fused. Registers, shared
  /// memory and block size all count. With 0, all that can be fused is.
  double kept_occupancy = 0;
  bool large_alone = false;  ///< Leaves out the tasks that fill the GPU by themselves.
  Form form = Form::grid;    ///< Leaves out the tasks that cannot run in this form.
  /// If set, it leaves out the tasks that it is false for.
  std::function<bool(TaskId)> admits{};
};

/// Why these kinds, ascending, cannot be one fat launch of this form. Empty if they can.
std::string refusal(const TaskAnalysis& analysis, const std::vector<KindId>& kinds, Form form);

Grouping group_tasks(const TaskAnalysis& analysis, const GroupingRule& rule);

/// A group for each kind that can be fused.
Grouping group_by_kind(const TaskAnalysis& analysis);

/// Cuts each group into up to `parts`, between tasks that no path of edges connects. Each part
/// can then go from level to level at its own pace, and fill the others' gaps.
Grouping split_by_components(Grouping grouping, const Dependencies& dependencies,
                             std::size_t parts);

}  // namespace fatkernel
