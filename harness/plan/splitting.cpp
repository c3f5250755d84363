#include "harness/plan/splitting.hpp"

#include <algorithm>
#include <set>
#include <vector>

#include "harness/plan/staging.hpp"

namespace fatkernel {
namespace {

/// Each step becomes its parts, which run one after another on its lane.
template <class Split>
Plan split_steps(const Plan& plan, Split parts_of) {
  Plan result = plan;
  result.steps.clear();
  std::vector<StepId> last_of;  // For each old step, the last of those that it became.
  for (Step step : plan.steps) {
    for (StepId& earlier : step.after) earlier = last_of[earlier];
    std::vector<Step> parts = parts_of(step);
    for (std::size_t i = 1; i < parts.size(); ++i) {
      parts[i].after.clear();
      parts[i].start = Start::after_end;
    }
    result.steps.insert(result.steps.end(), parts.begin(), parts.end());
    last_of.push_back(result.steps.size() - 1);
  }
  return result;
}

Step empty_grid_like(Step step) {
  step.tasks.clear();
  step.form = Form::grid;
  step.resident_blocks = 0;
  return step;
}

}  // namespace

Plan without_queues(const Plan& plan, const Dependencies& dependencies) {
  return split_steps(plan, [&](const Step& step) {
    if (!step.has_queue()) return std::vector{step};
    const Stages levels = earliest_levels(dependencies_among(step.tasks, dependencies));
    std::vector<Step> parts(std::ranges::max(levels) + 1, empty_grid_like(step));
    for (std::size_t i = 0; i < levels.size(); ++i) parts[levels[i]].tasks.push_back(step.tasks[i]);
    return parts;
  });
}

Plan with_exact_rounding(const Plan& plan, const Problem& problem) {
  const auto must_stay = [&](TaskId task) {
    const KernelLaunch* launch = problem.mix.tasks[task].rewritable();
    if (launch == nullptr) return false;
    const KernelTraits traits = problem.costs.traits(launch->kernel);
    return traits.tracing_may_change_bits && !traits.needs_whole_gpu;
  };
  std::set<std::size_t> lanes_after_original;
  return split_steps(plan, [&](Step step) {
    // A kernel that runs as it is never signals for the next launch.
    if (lanes_after_original.erase(step.lane) > 0) step.start = Start::after_end;
    std::vector<Step> parts;
    for (const TaskId task : step.tasks) {
      if (must_stay(task)) {
        parts.push_back({.tasks = {task}, .lane = step.lane, .after = step.after});
        parts.back().partition = step.partition;
        parts.back().blocking = step.blocking;
        lanes_after_original.insert(step.lane);
        continue;
      }
      if (parts.empty() || lanes_after_original.erase(step.lane) > 0) {
        parts.push_back(step);
        parts.back().tasks.clear();
      }
      parts.back().tasks.push_back(task);
    }
    return std::ranges::any_of(step.tasks, must_stay) &&
                   (step.fused() || step.start != Start::after_end || step.prefetch)
               ? parts
               : std::vector{step};
  });
}

}  // namespace fatkernel
