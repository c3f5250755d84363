#include "harness/plan/graph/graph_model.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <map>
#include <queue>
#include <span>
#include <string>
#include <utility>

#include "harness/support/arithmetic.hpp"
#include "harness/support/vectors.hpp"

namespace fatkernel {
namespace {

// Fitted to an H200 with driver 580, on plans for the graphs of `graphs-bench --random`.
constexpr double replay_us = 3.3;
constexpr double edge_us = 0.72;          // From a node's end to the start of the next.
constexpr double branching_us = 0.11;     // More for every edge, in a graph that has branches.
constexpr double cross_branch_us = 0.47;  // More between two branches.
constexpr double fork_us = 0.34;          // More after a node with several successors.
constexpr double engine_change_us = 0.43;
constexpr double front_end_sync_us = 2;  // Between two branches, if either node is the front end's.
constexpr double early_saving_us = 0.4;
constexpr double lost_overlap_us =
    0.6;  // More where a kernel no longer starts early, as its author had it.
constexpr double root_stagger_us = 1;  // Between the starts of the first eight branches.
constexpr double node_issue_us = 0.22;
constexpr double dispatch_us = 0.0006;  // For each block, whichever SM it goes to.
constexpr double signal_us = 0.00035;   // For each block that lets the next launch start early.
constexpr double block_overhead_us = 0.15;
constexpr double lookup_us = 0.35;       // A fused block finds its task.
constexpr double chain_start_us = 1;     // A block of chains finds its rounds.
constexpr double round_sm_us = 0.02;     // A group of it finds its next block.
constexpr double further_chains_us = 3;  // Each further launch of a step of chains.
constexpr double further_launch_us = 0.35;
constexpr double bytes_per_sm_cycle = 48;
constexpr double link_bytes_per_us = 25e3;
constexpr double bunching_factor = 1.5;
constexpr double crowding = 1.5;  // Work that shares the GPU packs less well than its sum.

/// A rewritten kernel is assembled anew, and may come out this much slower.
constexpr double rewriting_factor = 1.05;

Estimate estimate_kernel(const ptx::Effort& effort, std::size_t grid,
                         const BlockResources& resources, const DeviceSpec& device) {
  const double cycle_us = 1e-3 / device.clock_ghz;
  const auto blocks = static_cast<double>(grid);
  const auto threads = static_cast<double>(resources.threads);
  const auto sms = static_cast<double>(device.sm_count);
  const auto fit = static_cast<double>(std::max<std::size_t>(resources.occupancy, 1));
  const double sm_us =
      cycle_us * std::max(std::ceil(threads / 32) * static_cast<double>(effort.instructions) / 4,
                          threads * static_cast<double>(effort.global_bytes) / bytes_per_sm_cycle);
  const double block_us =
      block_overhead_us + std::max(cycle_us * static_cast<double>(effort.cycles), sm_us);
  const double on_sm = std::ceil(blocks / sms);
  return {std::max({std::ceil(on_sm / fit) * block_us, block_us + ((on_sm - 1) * sm_us),
                    block_us + (blocks * dispatch_us)}),
          blocks * std::max({sm_us / sms, block_us / sms / fit, dispatch_us}), block_us, sm_us,
          effort.is_bounded};
}

Estimate estimate_other(const Task& task, const TaskFacts& facts, Engine engine) {
  const double bytes = task.demand.value_or(Demand()).bytes;
  const double work_us =
      engine == Engine::link ? 2 + (bytes / 2 / link_bytes_per_us) : facts.memory_us;
  return {.alone_us = block_overhead_us + work_us, .work_us = work_us, .is_known = bytes > 0};
}

/// A fused step becomes several launches if its table outgrows the parameters of one.
std::size_t count_launches(const Problem& problem, const Step& step) {
  const auto tasks =
      to_vector(step.tasks, [&](TaskId task) { return problem.mix.tasks[task].launch(); });
  std::size_t count = 0;
  for (Launches rest = tasks; !rest.empty(); ++count) {
    rest = rest.subspan(
        std::max<std::size_t>(problem.costs.most_in_parameters(rest, step.prefetch), 1));
  }
  return count;
}

/// About how many launches a step of chains becomes, whose tables each fit among the parameters.
double count_parts(const Problem& problem, const Step& step, const BlockChains& chains) {
  constexpr double table_bytes = 32'000;
  const auto tasks =
      to_vector(step.tasks, [&](TaskId task) { return problem.mix.tasks[task].launch(); });
  if (problem.costs.fits_parameters(tasks, chains, step.prefetch)) return 1;
  std::size_t bytes = 0;
  for (const KernelLaunch* task : tasks) bytes += 64 + task->arguments.size();
  for (const BlockChains::Run& run : chains.runs)
    bytes += 16 + (8 * (run.items.size() + chains.width));
  return std::exp2(std::ceil(std::log2(std::max(static_cast<double>(bytes) / table_bytes, 2.0))));
}

/// A block's rounds follow each other, and the blocks of a round share one SM.
Estimate estimate_chains(const TaskAnalysis& analysis, const Step& step,
                         const std::vector<Estimate>& estimates) {
  const BlockChains chains = analysis.chains_of(step).schedule(step.width, step.coarsening);
  const auto sms = static_cast<double>(analysis.problem.device.sm_count);
  const auto fit =
      static_cast<double>(std::max<std::size_t>(analysis.resources(step).occupancy, 1));
  Estimate total;
  double longest_busy_us = 0;
  for (const BlockChains::Run& run : chains.runs) {
    double length_us = 0;
    double busy_us = 0;
    for (std::size_t first = 0; first < run.items.size(); first += chains.width) {
      double block_us = 0;
      double sm_us = 0;
      for (const BlockChains::Item& item : std::span(run.items).subspan(first, chains.width)) {
        if (item.is_idle()) continue;
        const Estimate& own = estimates[step.tasks[item.task]];
        block_us = std::max(block_us, own.block_us);
        sm_us += (own.sm_us * own.factor) + round_sm_us;
      }
      length_us += std::max(block_us, sm_us + block_overhead_us);
      busy_us += sm_us;
    }
    total.alone_us = std::max(total.alone_us, length_us);
    longest_busy_us = std::max(longest_busy_us, busy_us);
    total.work_us += run.blocks * std::max({busy_us / sms, length_us / sms / fit, dispatch_us});
  }
  const double on_sm = std::ceil(static_cast<double>(chains.blocks()) / sms);
  total.alone_us =
      chain_start_us +
      (rewriting_factor *
       std::max(total.alone_us + (std::min(on_sm - 1, 1.0) * longest_busy_us / 2), total.work_us));
  total.alone_us += (count_parts(analysis.problem, step, chains) - 1) * further_chains_us;
  return total;
}

Estimate estimate_step(const TaskAnalysis& analysis, const Step& step,
                       const std::vector<Estimate>& estimates) {
  if (step.form == Form::chains) return estimate_chains(analysis, step, estimates);
  Estimate total = estimates[step.tasks.front()];
  if (step.fused()) {
    const auto fit =
        static_cast<double>(std::max<std::size_t>(analysis.resources(step).occupancy, 1));
    const double slots = fit * static_cast<double>(analysis.problem.device.sm_count);
    total = {};
    for (const TaskId task : step.tasks) {
      const Estimate& own = estimates[task];
      const auto own_fit =
          static_cast<double>(analysis.kinds()[analysis[task].kind].alone.occupancy);
      total.alone_us = std::max(total.alone_us, total.work_us + own.alone_us);
      // Unlike tasks fill each other's gaps, and fewer blocks on an SM each run faster.
      total.work_us +=
          0.8 * std::max(own.work_us * std::pow(std::max(own_fit / fit, 1.0), 0.6),
                         static_cast<double>(analysis[task].blocks) *
                             std::max((own.block_us + lookup_us) / slots, dispatch_us));
    }
    total.alone_us =
        std::max(total.alone_us, total.work_us) + lookup_us +
        (further_launch_us * static_cast<double>(count_launches(analysis.problem, step) - 1));
  }
  if (step.fused() || step.start != Start::after_end) total.alone_us *= rewriting_factor;
  return total;
}

/// Blocks that are placed while another launch runs fill one SM after another. The planner starts
/// many busy blocks early only where the kernels' author did, and fusing those makes more of them.
double bunching_us(const TaskAnalysis& analysis, const Step& step,
                   const std::vector<Estimate>& estimates) {
  const Task& first = analysis.problem.mix.tasks[step.tasks.front()];
  if (!step.fused() || step.start != Start::early || first.early_edges.empty()) return 0;
  const auto sm_us = [&](TaskId task) { return estimates[task].sm_us; };
  const Estimate& busiest = estimates[std::ranges::max(step.tasks, {}, sm_us)];
  if (busiest.is_light()) return 0;
  return bunching_factor * busiest.sm_us * static_cast<double>(analysis.resources(step).occupancy);
}

std::vector<std::vector<StepId>> successors_in(const Plan& plan) {
  std::vector<std::vector<StepId>> successors(plan.steps.size());
  std::map<std::size_t, StepId> last_on_lane;
  for (StepId id = 0; id < plan.steps.size(); ++id) {
    const auto [last, is_first] = last_on_lane.try_emplace(plan.steps[id].lane, id);
    if (!is_first) successors[std::exchange(last->second, id)].push_back(id);
    for (const StepId earlier : plan.steps[id].after) successors[earlier].push_back(id);
  }
  return successors;
}

/// For each step, whether it is a node of the given graph.
std::vector<bool> find_as_given(const Plan& plan) {
  std::vector<bool> as_given;
  std::map<std::size_t, StepId> last_on_lane;
  for (const Step& step : plan.steps) {
    if (step.start != Start::after_end) as_given[last_on_lane.at(step.lane)] = false;
    last_on_lane[step.lane] = as_given.size();
    as_given.push_back(!step.fused() && step.start == Start::after_end);
  }
  return as_given;
}

double gap_us(const TaskAnalysis& analysis, const Step& from, const Step& to, Engine first,
              Engine second, bool both_as_given) {
  double us = edge_us + (first != second ? engine_change_us : 0);
  if (from.lane != to.lane) {
    return us + cross_branch_us +
           (first != Engine::sms || second != Engine::sms ? front_end_sync_us : 0);
  }
  const std::vector<TaskEdge>& early = analysis.problem.mix.tasks[to.tasks.front()].early_edges;
  const bool stays_early =
      both_as_given && std::ranges::count(early, from.tasks.front(), &TaskEdge::from) > 0;
  if (to.start == Start::after_end && !stays_early)
    return us + (early.empty() ? 0 : lost_overlap_us);
  for (const TaskId task : from.tasks) us += signal_us * static_cast<double>(analysis[task].blocks);
  return us - early_saving_us;
}

}  // namespace

std::vector<Estimate> estimate_tasks(const GraphMix& graph, const TaskAnalysis& analysis) {
  std::vector<Estimate> estimates;
  for (TaskId id = 0; id < analysis.size(); ++id) {
    const TaskFacts& facts = analysis[id];
    estimates.push_back(facts.is_kernel()
                            ? estimate_kernel(graph.efforts[id], facts.blocks,
                                              analysis.kinds()[facts.kind].alone,
                                              analysis.problem.device)
                            : estimate_other(graph.mix.tasks[id], facts, graph.engines[id]));
    estimates.back().engine = graph.engines[id];
  }
  return estimates;
}

std::vector<std::vector<Estimate>> scenarios_for(const std::vector<Estimate>& estimates,
                                                 const TaskAnalysis& analysis) {
  // Atomics that collide and loads that miss L2 make a kernel longer; little makes it shorter.
  constexpr std::array factors = {1.0, 0.67, 1.0, 2.5};
  constexpr std::array unknown_us = {2.0, 10.0, 2.0, 2000.0};
  const auto sms = static_cast<double>(analysis.problem.device.sm_count);
  std::vector<std::vector<Estimate>> scenarios(12, estimates);
  for (TaskId id = 0; id < estimates.size(); ++id) {
    const TaskFacts& facts = analysis[id];
    const std::uint64_t sort =
        stable_hash(analysis.problem.mix.tasks[id].what() + std::to_string(facts.blocks));
    for (std::size_t number = 0; number < scenarios.size(); ++number) {
      // The first four treat all alike. In the others, each sort of task has its own draw.
      const std::size_t draw = number < 4 ? number : (sort >> (8 + (2 * number))) % 4;
      Estimate& estimate = scenarios[number][id];
      if (estimate.is_known) {
        for (double* us :
             {&estimate.alone_us, &estimate.work_us, &estimate.block_us, &estimate.factor}) {
          *us *= factors[draw];
        }
        continue;
      }
      // Of other kernels, not even the share of the GPU is known.
      const double share = facts.is_kernel() ? static_cast<double>(facts.blocks) / sms
                                             : static_cast<double>(number / 2 % 2);
      estimate.alone_us = estimate.block_us = unknown_us[draw];
      estimate.work_us = estimate.alone_us * std::min(share, 1.0);
    }
  }
  return scenarios;
}

double graph_us(const TaskAnalysis& analysis, const Plan& plan,
                const std::vector<Estimate>& estimates) {
  const std::vector<Step>& steps = plan.steps;
  const std::vector<std::vector<StepId>> successors = successors_in(plan);
  const std::vector<bool> as_given = find_as_given(plan);
  const auto engine_of = [&](StepId id) {
    return as_given[id] ? estimates[steps[id].tasks.front()].engine : Engine::sms;
  };
  std::vector<std::size_t> waits(steps.size());
  for (const std::vector<StepId>& later : successors) {
    for (const StepId id : later) ++waits[id];
  }
  using Ready = std::pair<double, StepId>;
  std::priority_queue<Ready, std::vector<Ready>, std::greater<>> ready;
  for (StepId id = 0; id < steps.size(); ++id) {
    if (waits[id] == 0) ready.emplace(root_stagger_us * std::min<double>(ready.size(), 7), id);
  }
  const double every_edge_us = std::ranges::any_of(steps, &Step::lane) ? branching_us : 0;
  std::vector<double> ready_us(steps.size());
  std::map<Engine, double> busy_until_us;  // An engine starts work in the order of its arrival.
  double next_issue_us = 0;
  double last_end_us = 0;
  while (!ready.empty()) {
    const auto [arrival_us, id] = ready.top();
    ready.pop();
    const Estimate step = estimate_step(analysis, steps[id], estimates);
    const double issued_us = std::max(arrival_us, next_issue_us);
    next_issue_us = issued_us + node_issue_us;
    const double start_us = std::max(issued_us, busy_until_us[engine_of(id)]);
    busy_until_us[engine_of(id)] = start_us + std::min(crowding * step.work_us, step.alone_us);
    const double end_us = start_us + step.alone_us + bunching_us(analysis, steps[id], estimates);
    last_end_us = std::max(last_end_us, end_us);
    for (const StepId later : successors[id]) {
      const double us = every_edge_us + (successors[id].size() > 1 ? fork_us : 0) +
                        gap_us(analysis, steps[id], steps[later], engine_of(id), engine_of(later),
                               as_given[id] && as_given[later]);
      ready_us[later] = std::max(ready_us[later], end_us + us);
      if (--waits[later] == 0) ready.emplace(ready_us[later], later);
    }
  }
  return replay_us + last_end_us;
}

}  // namespace fatkernel
