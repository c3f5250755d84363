// The strategies that fuse all that can be fused.
#include <algorithm>
#include <numeric>
#include <utility>

#include <fmt/core.h>

#include "harness/plan/staging.hpp"
#include "harness/plan/strategy.hpp"

namespace fatkernel {

std::vector<Plan> plan_fat(const Problem& problem) {
  const TaskAnalysis analysis(problem);
  std::vector<TaskId> given_order(analysis.size());
  std::iota(given_order.begin(), given_order.end(), 0);
  std::vector<Plan> plans(1);
  Plan& plan = plans.front();
  plan.steps =
      make_steps(analysis, group_tasks(analysis, {}), earliest_levels(problem.dependencies),
                 std::move(given_order), Form::grid);
  int registers = 0;
  for (const Step& step : plan.steps) {
    if (step.fused()) registers = std::max(registers, analysis.footprint(step).registers);
  }
  plan.summary = registers > 0 ? fmt::format("{} registers", registers) : "nothing to fuse";
  if (plan.steps.size() > 1) plans.push_back({plan.summary + ", as a graph", plan.steps, true});
  return plans;
}

std::vector<Plan> plan_persistent(const Problem& problem) {
  const TaskAnalysis analysis(problem);
  const Grouping grouping = group_tasks(analysis, {.form = Form::resident});
  Plan plan{"nothing can stay resident",
            make_steps(analysis, grouping, phases(problem.dependencies, grouping),
                       order_tasks(analysis, TaskOrder::by_level), Form::resident)};
  if (const auto queue = std::ranges::find_if(plan.steps, &Step::fused);
      queue != plan.steps.end()) {
    plan.summary = fmt::format("{} blocks an SM", analysis.footprint(*queue).occupancy);
  }
  return {plan};
}

}  // namespace fatkernel
