#pragma once

#include <algorithm>
#include <cstddef>

#include "harness/plan/staging.hpp"

namespace fatkernel::test {

/// Puts every task that may be in a block chain in one, however wide that gets. Launches have up to
/// `width` groups.
inline Plan forced_chains(const Problem& problem, std::size_t width, bool prefetch = false,
                          std::size_t piece_threads = 0) {
  const TaskAnalysis analysis(problem);
  const auto admits = [&](TaskId task) {
    const BlockResources& own = analysis.kinds()[analysis[task].kind].alone;
    if (!analysis.may_cut({{task}}, piece_threads)) return false;
    return (width == 1 || (own.threads <= 256 && own.registers <= 56)) &&
           own.shared_bytes * width <= 200'000 &&
           accesses_for_chains(problem.mix, task, problem.costs) != nullptr;
  };
  const Grouping grouping = group_tasks(analysis, {.form = Form::chains, .admits = admits});
  Plan plan{"forced chains", make_steps(analysis, grouping, phases(problem.dependencies, grouping),
                                        order_tasks(analysis, TaskOrder::by_level), Form::chains)};
  for (Step& step : plan.steps) {
    if (step.form != Form::chains) continue;
    step.prefetch = prefetch;
    step.width = width;
    step.piece_threads = piece_threads;
    while (analysis.resources(step).occupancy == 0) --step.width;
  }
  return plan;
}

}  // namespace fatkernel::test
