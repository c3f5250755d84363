#include "harness/plan/graph/saved_plans.hpp"

#include "harness/model/errors.hpp"
#include "harness/plan/check.hpp"
#include "harness/plan/graph/graph_plans.hpp"
#include "harness/plan/splitting.hpp"

namespace fatkernel {
namespace {

/// Raise it when the same graph may get other edges, operands or fusable kernels.
constexpr int current_analysis = 3;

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
