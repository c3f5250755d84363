#include <algorithm>

#include <fmt/core.h>

#include "harness/plan/staging.hpp"
#include "harness/plan/strategy.hpp"

namespace fatkernel {

std::vector<Plan> plan_persistent(const Problem& problem) {
  const Survey survey(problem);
  const Grouping grouping = group_tasks(survey, {.form = Form::resident});
  Plan plan{"nothing can stay resident",
            make_steps(survey, grouping, phases(problem.dependencies, grouping),
                       order_tasks(survey, TaskOrder::by_level), Form::resident)};
  if (const auto queue = std::ranges::find_if(plan.steps, &Step::fused);
      queue != plan.steps.end()) {
    plan.summary = fmt::format("{} blocks an SM", survey.footprint(*queue).occupancy);
  }
  return {plan};
}

}  // namespace fatkernel
