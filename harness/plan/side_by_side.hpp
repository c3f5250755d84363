// Keeps work that a graph runs side by side from being put behind a task that may be slow to end:
// one that may be waiting for that very work, or whose length is not known.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "harness/model/dependencies.hpp"
#include "harness/model/plan.hpp"

namespace fatkernel {

/// For each task a number, which two tasks share if they depend on the same ones of `slow`,
/// directly or not.
std::vector<std::size_t> sort_by_ancestors(const Dependencies& dependencies,
                                           const std::vector<TaskId>& slow);

/// Whether every task waits in the plan for just those of `slow` that it depends on.
bool adds_no_wait(const Plan& plan, const Dependencies& dependencies,
                  const std::vector<TaskId>& slow);

/// The tasks in the one order that the plan can run them in, apart from the order within a step.
/// Nothing if it runs steps side by side.
std::optional<std::vector<TaskId>> fixed_order(const Plan& plan);

/// Without the early edges, across which two kernels run side by side.
Dependencies without_early_edges(const Mix& mix, Dependencies dependencies);

/// The first of `tasks` beside which some other task may run.
std::optional<TaskId> first_with_company(const Dependencies& dependencies,
                                         const std::vector<TaskId>& tasks);

}  // namespace fatkernel
