#include <algorithm>
#include <numeric>
#include <utility>

#include <fmt/core.h>

#include "harness/plan/staging.hpp"
#include "harness/plan/strategy.hpp"

namespace fatkernel {

std::vector<Plan> plan_fat(const Problem& problem) {
  const Survey survey(problem);
  std::vector<TaskId> given_order(survey.size());
  std::iota(given_order.begin(), given_order.end(), 0);
  std::vector<Plan> plans(1);
  Plan& plan = plans.front();
  plan.steps = make_steps(survey, group_tasks(survey, {}), earliest_levels(problem.dependencies),
                          std::move(given_order), Form::grid);
  int registers = 0;
  for (const Step& step : plan.steps) {
    if (step.fused()) registers = std::max(registers, survey.footprint(step).registers);
  }
  plan.summary = registers > 0 ? fmt::format("{} registers", registers) : "nothing to fuse";
  if (plan.steps.size() > 1) plans.push_back({plan.summary + ", as a graph", plan.steps, true});
  return plans;
}

}  // namespace fatkernel
