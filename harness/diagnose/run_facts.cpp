#include "harness/diagnose/run_facts.hpp"

#include <map>
#include <tuple>

namespace fatkernel {
namespace {

/// The bytes of each task that cross the memory bus. A range counts unless the tasks since its last
/// use have brought less than L2's size across.
std::vector<double> model_bus_bytes(const Mix& mix, const Plan& plan, const DeviceSpec& device,
                                    Cache cache) {
  std::map<std::tuple<BufferId, std::size_t, std::size_t>, double> last_used_at;
  double crossed_bytes = 0;
  std::vector<double> bus_bytes(mix.tasks.size());
  const auto run = [&](TaskId id) {
    const Task& task = mix.tasks[id];
    const double before_bytes = crossed_bytes;
    bus_bytes[id] = 0;
    for (const Operand& operand : task.operands) {
      const Range& range = operand.range;
      const auto [use, is_new] = last_used_at.try_emplace({range.buffer, range.offset, range.size});
      const bool cached =
          !is_new && before_bytes - use->second <= static_cast<double>(device.l2_bytes);
      use->second = before_bytes;
      if (cached || mix.buffers[range.buffer].space != Space::device) continue;
      crossed_bytes += static_cast<double>(mix.bytes(range));
      bus_bytes[id] += static_cast<double>(mix.bytes_moved(operand));
    }
    if (task.demand) bus_bytes[id] = std::min(bus_bytes[id], task.demand->bytes);
  };
  for (int pass = 0; pass < (cache == Cache::warm ? 2 : 1); ++pass) {
    for (const Step& step : plan.steps) std::ranges::for_each(step.tasks, run);
  }
  return bus_bytes;
}

}  // namespace

void add_rivals(std::span<const Row> rows, RunFacts& facts) {
  constexpr double wall_tie_ratio = 1.05;  // No noise is known for wall time.
  const Times& own = facts.times;
  Summary best_us = own.gpu_us;
  for (const Row& row : rows) {
    if (!row.times) continue;
    const Summary& gpu_us = row.times->gpu_us;
    const bool ties = is_tie(gpu_us, own.gpu_us);
    if ((gpu_us.median > own.gpu_us.median && !ties) ||
        row.times->wall_us > wall_tie_ratio * own.wall_us) {
      facts.slower_strategies.insert(row.strategy);
    } else if (gpu_us.median < best_us.median && !ties) {
      best_us = gpu_us;
      facts.fastest_strategy = row.strategy;
    }
  }
}

RunFacts gather_facts(const TaskAnalysis& analysis, const Plan& plan, const Row& row,
                      std::size_t hardware_queues) {
  const Problem& problem = analysis.problem;
  RunFacts facts{problem.device, row.times.value_or(Times{}), row.trace_overhead_pct.value_or(0),
                 plan.as_graph, hardware_queues};
  const std::vector<double> bus_bytes =
      model_bus_bytes(problem.mix, plan, problem.device, row.cache);
  for (TaskId id = 0; id < analysis.size(); ++id) {
    const Task& task = problem.mix.tasks[id];
    KnownTask& known = facts.tasks.emplace_back(task.what(), problem.dependencies[id]);
    // It leaves no trace. Even over PCIe it takes no longer than this.
    const auto bound_us = [](std::size_t bytes) {
      return 10 + (static_cast<double>(bytes) / 10e3);
    };
    if (task.is<Fill>()) known.alone_us = bound_us(problem.mix.bytes(task.operands.front().range));
    if (const auto* set = std::get_if<Memset>(&task.work))
      known.alone_us = bound_us(set->to.bytes());
    if (!analysis[id].is_kernel()) continue;
    known.alone = analysis.kinds()[analysis[id].kind].alone;
    known.alone_us = analysis[id].timing.alone_us;
    known.bus_bytes = bus_bytes[id];
    known.flops = task.demand.value_or(Demand{}).flops;
  }
  std::map<std::size_t, StepId> last_on_lane;
  for (const Step& step : plan.steps) {
    KnownStep known{step.tasks, step.lane, step.after};
    if (const auto last = last_on_lane.find(step.lane); last != last_on_lane.end()) {
      (step.start == Start::beside ? known.beside : known.after).push_back(last->second);
    }
    last_on_lane[step.lane] = facts.steps.size();
    if (step.is_rewritable(problem.mix)) known.footprint = analysis.resources(step);
    // A trace has an entry for each group of a block of chains.
    known.footprint.threads /= step.width;
    known.footprint.shared_bytes /= step.width;
    known.footprint.occupancy *= step.width;
    known.sms = step.partition ? plan.partition_sms[*step.partition] : problem.device.sm_count;
    known.loops = step.form != Form::grid || step.coarsening > 1;
    if (step.start == Start::early) ++facts.early_launches;
    facts.steps.push_back(std::move(known));
  }
  return facts;
}

}  // namespace fatkernel
