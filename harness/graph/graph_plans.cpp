#include "harness/graph/graph_plans.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "harness/fuse/effort.hpp"
#include "harness/plan/cost_model.hpp"
#include "harness/plan/lanes.hpp"
#include "harness/plan/proposals.hpp"

namespace fatkernel {
namespace {

// The least modelled gain that is worth a change.
constexpr double least_gain_share = 0.05;
constexpr double least_gain_us = 1;

// Measured with driver 580. With a kernel that joins many ends, the whole is 1 to 5 µs.
constexpr double owning_us_per_end = 1;

// The waves of blocks from which a kernel counts as large. A loop may make one wave last long.
constexpr double large_waves = 4;
constexpr double large_looping_waves = 0.5;

/// Priorities count only under a flag of cudaGraphInstantiate, and prefetching needs named inputs.
void make_portable(Plan& plan, const Mix& mix) {
  plan.as_graph = true;
  const std::vector<bool> written = written_buffers(mix);
  for (Step& step : plan.steps) {
    step.urgent = false;
    step.prefetch = step.prefetch && std::ranges::any_of(plan_prefetches(mix, step, written),
                                                         &PlannedPrefetch::bytes);
  }
  const std::string_view word = ", prefetching";
  const std::size_t at = plan.summary.find(word);
  if (at != std::string::npos && std::ranges::none_of(plan.steps, &Step::prefetch)) {
    plan.summary.erase(at, word.size());
  }
}

std::size_t most_calls_in_a_row(const Mix& mix, const Plan& plan) {
  std::map<std::size_t, std::size_t> on_lane;
  std::vector<std::size_t> up_to_step;
  std::size_t most = 0;
  for (const Step& step : plan.steps) {
    std::size_t& count = on_lane[step.lane];
    for (const StepId earlier : step.after) count = std::max(count, up_to_step[earlier]);
    count += step.is_kernel(mix) ? 0 : 1;
    up_to_step.push_back(count);
    most = std::max(most, count);
  }
  return most;
}

}  // namespace

double owning_us(const Plan& plan) {
  std::map<std::size_t, StepId> last_on_lane;
  std::vector<bool> awaited(plan.steps.size());
  for (StepId id = 0; id < plan.steps.size(); ++id) {
    last_on_lane[plan.steps[id].lane] = id;
    for (const StepId earlier : plan.steps[id].after) awaited[earlier] = true;
  }
  const std::size_t ends =
      std::ranges::count_if(last_on_lane, [&](const auto& lane) { return !awaited[lane.second]; });
  return owning_us_per_end * static_cast<double>(std::min(ends, most_loose_ends + 1));
}

Plan plan_as_given(const GraphMix& graph) {
  Plan plan{"the graph as given", std::vector<Step>(graph.given_edges.size()), true};
  for (TaskId task = 0; task < plan.steps.size(); ++task) plan.steps[task].tasks = {task};
  deal_to_lanes(plan.steps, graph.given_edges, no_limit);
  return plan;
}

std::vector<Plan> plan_for_export(const Problem& problem) {
  std::vector<Plan> plans;
  for (Plan& plan : plan_auto(problem)) {
    // Where several launches are offered on streams, they are offered as a graph too.
    if (!plan.partition_sms.empty() || (!plan.as_graph && plan.steps.size() > 1)) continue;
    make_portable(plan, problem.mix);
    const auto same = [&](const Plan& known) { return known.runs_like(plan); };
    if (std::ranges::none_of(plans, same)) plans.push_back(std::move(plan));
  }
  if (plans.empty()) return plan_graph(problem);
  return plans;
}

Mix without_large_kernels(Mix mix, const PtxProgram& program, const DeviceSpec& device) {
  std::map<std::string, bool> loops;
  for (Task& task : mix.tasks) {
    const KernelLaunch* launch = task.launch();
    if (launch == nullptr) continue;
    const auto [known, is_new] = loops.try_emplace(launch->kernel);
    if (is_new) known->second = ptx::estimate_effort(program.facts(launch->kernel)).loops;
    const KernelResources own = program.resources(launch->kernel);
    const std::size_t wave =
        device.sm_count * occupancy(device, own.registers, launch->block.volume(),
                                    own.static_shared_bytes + launch->dynamic_shared_bytes);
    const double waves = known->second ? large_looping_waves : large_waves;
    if (static_cast<double>(task.blocks()) >= waves * static_cast<double>(wave)) {
      keep_as_given(task, "it fills the GPU, so only tuning could show a gain");
    }
  }
  return mix;
}

std::optional<Plan> plan_by_model(const Problem& problem, const Plan& as_given) {
  const Survey survey(problem);
  const double given_us = modelled_us(survey, as_given);
  const std::size_t calls_in_a_row = most_calls_in_a_row(problem.mix, as_given);
  double best_us = given_us - std::max(least_gain_share * given_us, least_gain_us);
  std::optional<Plan> best;
  const auto consider = [&](Plan plan) {
    if (!plan.as_graph && plan.steps.size() > 1) return;
    make_portable(plan, problem.mix);
    plan.modelled_us = modelled_us(survey, plan);
    const double total_us = *plan.modelled_us + owning_us(plan);
    if (total_us >= best_us || most_calls_in_a_row(problem.mix, plan) > calls_in_a_row) return;
    best_us = total_us;
    best = std::move(plan);
  };
  propose_plans(survey, false, consider);
  // Unfused, with the kernels of each chain overlapping.
  for (Plan& plan : plan_graph(problem)) {
    start_early(plan.steps, survey);
    plan.summary += ", overlapped";
    consider(std::move(plan));
  }
  return best;
}

}  // namespace fatkernel
