#include "harness/plan/task_analysis.hpp"

#include <algorithm>
#include <cmath>
#include <set>
#include <string_view>
#include <tuple>

#include "harness/model/statistics.hpp"
#include "harness/support/arithmetic.hpp"
#include "harness/support/vectors.hpp"

namespace fatkernel {
namespace {

// For tasks that were not timed.
constexpr double block_latency_us = 1;
constexpr double library_call_us = 10;

/// The kernel that hands out tickets keeps a few words of its own.
constexpr std::size_t loop_shared_bytes = 32;

}  // namespace

TaskAnalysis::TaskAnalysis(const Problem& analysed)
    : problem(analysed), overlaps_launches_(analysed.costs.overlaps_launches()) {
  std::map<std::tuple<std::string_view, std::size_t, std::size_t>, KindId> ids;
  std::map<std::string_view, KindId> firsts;
  tasks_.reserve(problem.mix.tasks.size());
  for (const Task& task : problem.mix.tasks) {
    KindId kind = TaskFacts::not_a_kernel;
    if (const KernelLaunch* launch = task.rewritable()) {
      const std::size_t threads = launch->block.volume();
      const auto [entry, is_new] =
          ids.try_emplace({launch->kernel, threads, launch->dynamic_shared_bytes}, kinds_.size());
      kind = entry->second;
      if (is_new) {
        const KindId first = firsts.try_emplace(launch->kernel, kind).first->second;
        const KernelTraits traits =
            first == kind ? problem.costs.traits(launch->kernel) : kinds_[first].traits;
        const std::size_t bytes = traits.static_shared_bytes + launch->dynamic_shared_bytes;
        const std::size_t fit = occupancy(problem.device, traits.registers, threads, bytes);
        kinds_.push_back({launch->kernel, traits, {traits.registers, threads, bytes, fit}, first});
      }
    }
    tasks_.push_back(facts_of(tasks_.size(), kind));
  }
  if (!problem.timings.empty()) pool_block_times();
}

/// Noise would otherwise shuffle like tasks, which dispatch fastest when they stand together.
void TaskAnalysis::pool_block_times() {
  const auto likeness = [](const TaskFacts& facts) {
    return std::tuple(facts.kind, facts.blocks, facts.memory_us);
  };
  std::map<std::tuple<KindId, std::size_t, double>, std::vector<double>> times_us;
  for (const TaskFacts& facts : tasks_) times_us[likeness(facts)].push_back(facts.timing.block_us);
  for (auto& [like, times] : times_us) times = {quantile(times, 0.5)};
  for (TaskFacts& facts : tasks_) facts.timing.block_us = times_us[likeness(facts)].front();
}

TaskFacts TaskAnalysis::facts_of(TaskId id, KindId kind) const {
  const Task& task = problem.mix.tasks[id];
  const DeviceSpec& device = problem.device;
  double bytes = 0;
  for (const Operand& operand : task.operands)
    bytes += static_cast<double>(problem.mix.bytes_moved(operand));
  const Demand demand = task.demand.value_or(Demand{bytes, 0});
  const double memory_us = demand.bytes / (device.peak_tb_per_s * 1e6);
  const double busy_us = std::max(memory_us, demand.flops / (device.peak_tflop_per_s * 1e6));
  if (kind == TaskFacts::not_a_kernel) {
    const double timed_us = problem.timings.empty() ? 0 : problem.timings[id].alone_us;
    const double call_us = timed_us > 0 ? timed_us : std::max(busy_us, library_call_us);
    return {kind, 0, {call_us, call_us}, busy_us, memory_us};
  }

  const auto blocks = static_cast<double>(task.launch()->grid.volume());
  const auto sms = static_cast<double>(device.sm_count);
  const double slots = sms * std::max<double>(kinds_[kind].alone.occupancy, 1);
  TaskTiming timing;
  if (problem.timings.empty()) {
    timing.alone_us = block_latency_us + (busy_us * std::max(sms / blocks, 1.0));
    timing.block_us = std::max(timing.alone_us / std::ceil(blocks / slots), block_latency_us);
  } else {
    timing = problem.timings[id];
  }
  const double work_us =
      std::min(std::max(busy_us, timing.block_us * blocks / slots), timing.alone_us);
  return {kind, task.launch()->grid.volume(), timing, work_us, memory_us};
}

void TaskAnalysis::add_kind(std::vector<KindId>& kinds, KindId kind) const {
  const auto place = std::ranges::lower_bound(kinds, kind);
  if (place != kinds.end() && *place == kind) return;
  kinds.insert(place, kind);
  const auto by = [&](std::size_t BlockResources::* field) {
    return [this, field](KindId id) { return kinds_[id].alone.*field; };
  };
  const KindId extremes[] = {
      std::ranges::min(kinds, {}, by(&BlockResources::threads)),
      std::ranges::max(kinds, {}, by(&BlockResources::threads)),
      std::ranges::max(kinds, {}, [this](KindId id) { return kinds_[id].fused_shared_bytes(); }),
      std::ranges::max(kinds, {}, by(&BlockResources::occupancy)),
      std::ranges::max(kinds, {}, [this](KindId id) { return kinds_[id].splits_warp(); })};
  std::set<std::string_view> kernels;
  std::erase_if(kinds, [&](KindId id) {
    return !kernels.insert(kinds_[id].kernel).second && std::ranges::count(extremes, id) == 0;
  });
}

std::vector<KindId> TaskAnalysis::kinds_of(std::span<const TaskId> tasks) const {
  std::vector<KindId> kinds;
  for (const TaskId task : tasks) add_kind(kinds, tasks_[task].kind);
  return kinds;
}

const FusionCost& TaskAnalysis::fusion_cost(const std::vector<KindId>& kinds) const {
  const auto key = to_vector(kinds, [&](KindId kind) { return kinds_[kind].first_of_kernel; });
  if (const auto known = fusion_costs_.find(key); known != fusion_costs_.end())
    return known->second;
  std::set<std::string> kernels;
  for (const KindId kind : kinds) kernels.insert(kinds_[kind].kernel);
  return fusion_costs_[key] = problem.costs.fusion_cost(kernels);
}

BlockResources TaskAnalysis::fused_resources(const std::vector<KindId>& kinds, Form form,
                                             std::size_t width, std::size_t piece_threads) const {
  const FusionCost& price = fusion_cost(kinds);
  BlockResources result{.registers =
                            form == Form::grid ? price.registers : price.looping_registers};
  for (const KindId kind : kinds) {
    result.threads = std::max(result.threads, kinds_[kind].alone.threads);
    result.shared_bytes = std::max(result.shared_bytes, kinds_[kind].fused_shared_bytes());
  }
  if (form != Form::grid) result.shared_bytes += loop_shared_bytes;
  if (form == Form::chains) {
    if (piece_threads > 0) result.threads = std::min(result.threads, piece_threads);
    result = {price.chain_registers, width * 32 * divide_up(result.threads, 32),
              width * result.shared_bytes};
  }
  if (price.refusal.empty() && result.threads <= price.max_block_threads) {
    result.occupancy =
        occupancy(problem.device, result.registers, result.threads, result.shared_bytes);
  }
  return result;
}

BlockResources TaskAnalysis::resources(const Step& step) const {
  BlockResources result = step.fused() ? fused_resources(kinds_of(step.tasks), step.form,
                                                         step.width, step.piece_threads)
                                       : kinds_[tasks_[step.tasks.front()].kind].alone;
  if ((step.min_shared_bytes > 0 || step.coarsening > 1) && result.occupancy > 0) {
    if (step.keeps_loop_state() && step.form != Form::chains)
      result.registers = fusion_cost(kinds_of(step.tasks)).looping_registers;
    result.shared_bytes = step.padded(result.shared_bytes, 0);
    result.occupancy =
        occupancy(problem.device, result.registers, result.threads, result.shared_bytes);
  }
  return result;
}

const ChainedTasks& TaskAnalysis::chains_of(const Step& step) const {
  return chains_
      .try_emplace({step.tasks, step.piece_threads}, problem.mix, problem.dependencies, step.tasks,
                   problem.costs, step.piece_threads)
      .first->second;
}

bool TaskAnalysis::may_cut(const Step& step, std::size_t piece_threads) const {
  return std::ranges::none_of(step.tasks, [&](TaskId task) {
    const Kind& kind = kinds_[tasks_[task].kind];
    return kind.traits.threads_cooperate && pieces_in(kind.alone.threads, piece_threads) > 1;
  });
}

bool TaskAnalysis::fills_gpu(TaskId task) const {
  const TaskFacts& facts = tasks_[task];
  return facts.is_kernel() &&
         facts.blocks >= 3 * problem.device.sm_count * kinds_[facts.kind].alone.occupancy;
}

bool TaskAnalysis::may_confine(const Step& step) const {
  return std::ranges::none_of(step.tasks, [&](TaskId task) {
    return tasks_[task].is_kernel() && kinds_[tasks_[task].kind].traits.needs_whole_gpu;
  });
}

bool TaskAnalysis::may_start_early(const Step& step) const {
  return overlaps_launches_ && std::ranges::all_of(step.tasks, [&](TaskId task) {
           return tasks_[task].is_kernel() &&
                  kinds_[tasks_[task].kind].traits.no_early_start.empty();
         });
}

}  // namespace fatkernel
