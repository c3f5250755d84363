#include "harness/graph/saved_plans.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "harness/graph/graph_plans.hpp"
#include "harness/model/errors.hpp"
#include "harness/plan/check.hpp"
#include "harness/plan/staging.hpp"

namespace fatkernel {
namespace {

/// Raise it when the same graph may get other edges, operands or fusable kernels.
constexpr int current_analysis = 2;

Plan without_queues(const Plan& plan, const Dependencies& dependencies) {
  if (std::ranges::all_of(plan.steps, [](const Step& step) { return step.form == Form::grid; }))
    return plan;
  Plan result = plan;
  result.steps.clear();
  std::vector<StepId> last_of;  // For each old step, the last of those that it became.
  for (Step step : plan.steps) {
    for (StepId& earlier : step.after) earlier = last_of[earlier];
    const std::vector<TaskId> tasks = std::exchange(step.tasks, {});
    const Stages levels = earliest_levels(dependencies_among(tasks, dependencies));
    step.form = Form::grid;
    step.resident_blocks = 0;
    const StepId first = result.steps.size();
    result.steps.push_back(step);
    step.after.clear();
    step.start = Start::after_end;
    result.steps.resize(first + std::ranges::max(levels) + 1, step);
    for (std::size_t i = 0; i < tasks.size(); ++i) {
      result.steps[first + levels[i]].tasks.push_back(tasks[i]);
    }
    last_of.push_back(result.steps.size() - 1);
  }
  return result;
}

}  // namespace

SavedPlan describe_graph_plan(const std::string& name, const GraphMix& graph, const Plan& plan) {
  SavedPlan saved = describe_plan(name, graph.mix, plan);
  saved.graph_analysis = current_analysis;
  return saved;
}

std::optional<Plan> adopt_plan(SavedPlan saved, const std::string& name, const GraphMix& graph,
                               const Problem& problem) {
  // The fingerprint covers what the analysis found, so another analysis's proves nothing.
  const bool is_outdated = saved.graph_analysis != current_analysis &&
                           saved.tasks == graph.mix.tasks.size() &&
                           saved.fingerprint != describe_plan(name, graph.mix, {}).fingerprint;
  if (!is_outdated) saved.require_fit(name, graph.mix);
  saved.plan.as_graph = true;
  if (Plan as_given = plan_as_given(graph); saved.plan.runs_like(as_given)) return as_given;
  try {
    check_plan(problem, saved.plan);
  } catch (const InputError&) {
    if (is_outdated) return std::nullopt;
    throw;
  }
  return without_queues(saved.plan, problem.dependencies);
}

}  // namespace fatkernel
