#include "harness/api/wait_guard.hpp"

#include "harness/plan/graph/graph_plans.hpp"
#include "harness/plan/side_by_side.hpp"
#include "harness/runtime/graph_nodes.hpp"

namespace fatkernel {

WaitGuard::WaitGuard(const Mix& mix, const ImportedGraph& imported)
    : mix_(mix),
      imported_(imported),
      dependencies_(find_dependencies(mix)),
      as_given_(plan_as_given(imported.graph)) {}

bool WaitGuard::is_needed() const {
  return first_with_company(without_early_edges(mix_, dependencies_), imported_.graph.waiters)
      .has_value();
}

void WaitGuard::try_usual_orders() const {
  // Measuring needs all that the trial does, so it fails likewise and gives skipped rows.
  try {
    const MixMemory memory(mix_);
    refuse(trial(memory).find_waiting(imported_.graph.waiters));
  } catch (const UnsupportedError&) {
    return;
  } catch (const CudaError& error) {
    if (error.code() != cudaErrorMemoryAllocation) throw;
  }
}

std::string WaitGuard::veto(const Plan& plan, const MixMemory& memory) {
  if (plan.runs_like(as_given_) || adds_no_wait(plan, dependencies_, imported_.graph.waiters))
    return "";
  // No trial can vouch for an order that differs from run to run: a branch may take a lock just
  // before the node that its release is queued behind.
  const std::optional<std::vector<TaskId>> order = fixed_order(plan);
  if (!order) return "it would put work behind a node that might be waiting for that work";
  if (!passed_.contains(*order)) refuse(trial(memory).stuck_in(*order));
  passed_.insert(*order);
  return "";
}

WaitingTrial WaitGuard::trial(const MixMemory& memory) const {
  return {memory, imported_.code,
          imported_.original ? replay(imported_.original)
                             : prepare(as_given_, memory, imported_.code).queue};
}

void WaitGuard::refuse(std::optional<TaskId> stuck) const {
  if (stuck) throw WaitsError(mix_.tasks[*stuck].name + " waits for work that runs beside it");
}

}  // namespace fatkernel
