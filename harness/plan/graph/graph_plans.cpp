#include "harness/plan/graph/graph_plans.hpp"

#include <algorithm>
#include <string_view>
#include <utility>

#include "harness/plan/graph/untuned_plans.hpp"
#include "harness/plan/lanes.hpp"
#include "harness/plan/lower.hpp"
#include "harness/plan/side_by_side.hpp"

namespace fatkernel {
namespace {

bool has_queue(const Step& step) { return step.form != Form::grid; }

/// Priorities count only under a flag of cudaGraphInstantiate, and prefetching needs named inputs.
void make_portable(Plan& plan, const Mix& mix) {
  plan.as_graph = true;
  const std::vector<bool> written = written_buffers(mix);
  for (Step& step : plan.steps) {
    step.urgent = false;
    step.prefetch = step.prefetch && std::ranges::any_of(step.tasks, [&](TaskId task) {
                      return !plan_prefetches(mix, step, task, written).empty();
                    });
  }
  const std::string_view word = ", prefetching";
  const std::size_t at = plan.summary.find(word);
  if (at != std::string::npos && std::ranges::none_of(plan.steps, &Step::prefetch)) {
    plan.summary.erase(at, word.size());
  }
}

}  // namespace

Plan plan_as_given(const GraphMix& graph) {
  Plan plan{"the graph as given", std::vector<Step>(graph.given_edges.size()), true};
  for (TaskId task = 0; task < plan.steps.size(); ++task) plan.steps[task].tasks = {task};
  deal_to_lanes(plan.steps, graph.given_edges, no_limit);
  return plan;
}

std::vector<Plan> plan_for_tuning(const GraphMix& graph, const Problem& problem) {
  std::vector<Plan> plans = propose_untuned(graph, problem);
  for (Plan& plan : plan_auto(problem)) {
    // Where several launches are offered on streams, they are offered as a graph too.
    if (!plan.partition_sms.empty() || (!plan.as_graph && plan.steps.size() > 1)) continue;
    if (std::ranges::any_of(plan.steps, has_queue)) continue;
    make_portable(plan, problem.mix);
    const auto same = [&](const Plan& known) { return known.runs_like(plan); };
    if (std::ranges::none_of(plans, same) &&
        adds_no_wait(plan, problem.dependencies, graph.waiters)) {
      plans.push_back(std::move(plan));
    }
  }
  return plans;
}

}  // namespace fatkernel
