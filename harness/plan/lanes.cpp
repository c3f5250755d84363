#include "harness/plan/lanes.hpp"

#include <algorithm>
#include <ranges>

#include "harness/plan/staging.hpp"

namespace fatkernel {
namespace {

std::size_t count_lanes(const std::vector<Step>& steps) {
  std::size_t lanes = 0;
  for (const Step& step : steps) lanes = std::max(lanes, step.lane + 1);
  return lanes;
}

}  // namespace

void link_lanes(std::vector<Step>& steps, const Dependencies& order) {
  // One wait per other lane is enough: the one for its latest step.
  std::vector<StepId> last_waiter(count_lanes(steps), no_limit);
  for (StepId id = 0; id < steps.size(); ++id) {
    last_waiter[steps[id].lane] = id;
    for (const StepId earlier : std::views::reverse(order[id])) {
      StepId& waiter = last_waiter[steps[earlier].lane];
      if (waiter != id) steps[id].after.push_back(earlier);
      waiter = id;
    }
  }
}

Plan linked_plan(std::string summary, std::vector<Step> steps, const Dependencies& dependencies) {
  link_lanes(steps, step_dependencies(steps, dependencies));
  return {std::move(summary), std::move(steps)};
}

void deal_to_lanes(std::vector<Step>& steps, const Dependencies& order, std::size_t max_lanes) {
  const std::vector<std::size_t> chain_of = chains(order);
  for (StepId id = 0; id < steps.size(); ++id) steps[id].lane = chain_of[id] % max_lanes;
  link_lanes(steps, order);
}

void start_early(std::vector<Step>& steps, const TaskAnalysis& analysis) {
  std::vector<bool> ends_in_kernel(count_lanes(steps));
  for (Step& step : steps) {
    if (ends_in_kernel[step.lane] && step.after.empty() && analysis.may_start_early(step)) {
      step.start = Start::early;
    }
    ends_in_kernel[step.lane] = analysis[step.tasks.front()].is_kernel();
  }
}

void overlap_on_one_lane(std::vector<Step>& steps, const Dependencies& order,
                         const TaskAnalysis& analysis) {
  start_early(steps, analysis);
  StepId first_running = 0;
  for (StepId id = 0; id < steps.size(); ++id) {
    const bool independent = order[id].empty() || order[id].back() < first_running;
    if (steps[id].start == Start::early && independent) {
      steps[id].start = Start::beside;
      steps[first_running].start = Start::after_end;
    } else {
      first_running = id;
    }
  }
}

}  // namespace fatkernel
