#include "harness/api/wait_guard.hpp"

#include <numeric>
#include <optional>

#include "harness/measure/waiting_trial.hpp"
#include "harness/model/errors.hpp"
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

std::string WaitGuard::why_not_serial() {
  std::vector<TaskId> order(mix_.tasks.size());
  std::iota(order.begin(), order.end(), 0);
  // Measuring needs all that the trial does, so it fails likewise and gives skipped rows.
  try {
    return try_order(order, MixMemory(mix_));
  } catch (const UnsupportedError&) {
    return "";
  } catch (const CudaError& error) {
    if (error.code() != cudaErrorMemoryAllocation) throw;
    return "";
  }
}

std::string WaitGuard::veto(const Plan& plan, const MixMemory& memory) {
  if (plan.runs_like(as_given_) || adds_no_wait(plan, dependencies_, imported_.graph.waiters))
    return "";
  // No trial can vouch for an order that differs from run to run: a branch may take a lock just
  // before the node that its release is queued behind.
  const std::optional<std::vector<TaskId>> order = fixed_order(plan);
  if (!order) return "it would put work behind a node that might be waiting for that work";
  return try_order(*order, memory);
}

std::string WaitGuard::try_order(const std::vector<TaskId>& order, const MixMemory& memory) {
  if (passed_.contains(order)) return "";
  if (!why_stuck_.empty()) return why_stuck_;
  const Enqueue whole = imported_.original ? replay(imported_.original)
                                           : prepare(as_given_, memory, imported_.code).queue;
  if (const std::optional<TaskId> stuck = find_stuck_task(memory, imported_.code, order, whole)) {
    why_stuck_ = mix_.tasks[*stuck].name + " waits for work that runs beside it";
  } else {
    passed_.insert(order);
  }
  return why_stuck_;
}

}  // namespace fatkernel
