#include "harness/plan/sharing.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "harness/model/partitions.hpp"
#include "harness/plan/lanes.hpp"
#include "harness/plan/staging.hpp"
#include "harness/support/arithmetic.hpp"
#include "harness/support/vectors.hpp"

namespace fatkernel {
namespace {

struct Load {
  double block_us = 0;  // The longest.
  double work_us = 0;
  double memory_us = 0;
  std::size_t blocks = 0;
};

Load load_of(const Step& step, const TaskAnalysis& analysis) {
  Load load;
  for (const TaskId task : step.tasks) {
    load.block_us = std::max(load.block_us, analysis[task].timing.block_us);
    load.work_us += analysis[task].work_us;
    load.memory_us += analysis[task].memory_us;
    load.blocks += analysis[task].blocks;
  }
  return load;
}

/// Calls `change` on each kernel step whose blocks are long, and far longer than some other step's.
template <class Change>
bool change_long_steps(std::vector<Step>& steps, const TaskAnalysis& analysis, Change change) {
  const auto loads = to_vector(steps, [&](const Step& step) { return load_of(step, analysis); });
  const double shortest_us = std::ranges::min(loads, {}, &Load::block_us).block_us;
  bool changed = false;
  for (StepId id = 0; id < steps.size(); ++id) {
    if (loads[id].blocks == 0 || loads[id].block_us < std::max(shortest_us + 1, 2 * shortest_us))
      continue;
    changed = change(steps[id], loads[id]) || changed;
  }
  return changed;
}

/// Finds each long memory-bound step that is next to an independent, long compute-bound one. If
/// `change` accepts the first, that goes ahead.
template <class Change>
bool change_memory_steps(std::vector<Step>& steps, const TaskAnalysis& analysis, Change change) {
  constexpr double long_us = 20;
  const Dependencies order = step_dependencies(steps, analysis.problem.dependencies);
  const auto bound_by = [&](const Step& step, bool memory) {
    const Load load = load_of(step, analysis);
    const double share = load.memory_us / load.work_us;
    return load.blocks > 0 && load.work_us > long_us && (memory ? share > 0.6 : share < 0.3);
  };
  bool changed = false;
  for (StepId id = 1; id < steps.size(); ++id) {
    if (!order[id].empty() && order[id].back() == id - 1) continue;
    const bool memory_is_second = bound_by(steps[id], true);
    Step& memory = steps[memory_is_second ? id : id - 1];
    const Step& compute = steps[memory_is_second ? id - 1 : id];
    if (!bound_by(memory, true) || !bound_by(compute, false) || !change(memory)) continue;
    if (memory_is_second) std::swap(steps[id - 1], steps[id]);
    changed = true;
    ++id;
  }
  return changed;
}

}  // namespace

bool favour_long_blocks(std::vector<Step>& steps, const TaskAnalysis& analysis) {
  return change_long_steps(steps, analysis,
                           [](Step& step, const Load&) { return step.urgent = true; });
}

bool spread_long_blocks(std::vector<Step>& steps, const TaskAnalysis& analysis, bool exclusive) {
  const DeviceSpec& device = analysis.problem.device;
  return change_long_steps(steps, analysis, [&](Step& step, const Load& load) {
    const bool fits = exclusive ? 4 * load.blocks <= 3 * device.sm_count
                                : load.blocks >= 2 && load.blocks <= device.sm_count;
    if (!fits) return false;
    // Any block needs its reserved bytes, so to leave fewer than those is to leave no room.
    step.min_shared_bytes = exclusive
                                ? device.shared_bytes_per_sm - device.reserved_shared_bytes - 128
                                : (device.shared_bytes_per_sm / 2) + 1024;
    return true;
  });
}

bool align_carve_outs(std::vector<Step>& steps, const TaskAnalysis& analysis) {
  const DeviceSpec& device = analysis.problem.device;
  std::size_t least_bytes = no_limit;
  std::size_t most_bytes = 0;
  for (const Step& step : steps) {
    if (!analysis[step.tasks.front()].is_kernel()) continue;
    const BlockResources resources = analysis.resources(step);
    const std::size_t bytes =
        resources.occupancy * (resources.shared_bytes + device.reserved_shared_bytes);
    least_bytes = std::min(least_bytes, bytes);
    most_bytes = std::max(most_bytes, bytes);
  }
  if (least_bytes >= most_bytes) return false;
  // Room for a full SM of the hungriest and some of the lightest. More would only shrink L1.
  const std::size_t pct = divide_up(100 * (most_bytes + least_bytes), device.shared_bytes_per_sm);
  for (Step& step : steps) {
    if (analysis[step.tasks.front()].is_kernel() && analysis.may_confine(step))
      step.carve_out_pct = std::min<std::size_t>(pct, 100);
  }
  return true;
}

bool pair_memory_with_compute(std::vector<Step>& steps, const TaskAnalysis& analysis,
                              double blocks_per_sm) {
  const auto sms = static_cast<double>(analysis.problem.device.sm_count);
  return change_memory_steps(steps, analysis, [&](Step& step) {
    if (!refusal(analysis, analysis.kinds_of(step.tasks), Form::resident).empty()) return false;
    step.form = Form::resident;
    step.resident_blocks = static_cast<std::uint32_t>(std::max(blocks_per_sm * sms, 1.0));
    return true;
  });
}

bool confine_memory_work(Plan& plan, const TaskAnalysis& analysis, double scale) {
  const DeviceSpec& device = analysis.problem.device;
  std::vector<Step>& steps = plan.steps;
  const auto confine = [](Step& step) {
    step.partition = 0;
    step.urgent = true;
    return true;
  };
  if (device.sm_groups < 2 || !change_memory_steps(steps, analysis, confine)) return false;
  double memory_work_us = 0;
  double other_us = 0;
  std::size_t other_blocks = 0;
  for (const Step& step : steps) {
    const Load load = load_of(step, analysis);
    if (step.partition) {
      for (const TaskId task : step.tasks) memory_work_us += analysis[task].sm_work_us();
    } else {
      other_us += std::max(load.work_us, load.block_us);
      other_blocks = std::max(other_blocks, load.blocks);
    }
  }
  const std::size_t sms = sms_for_share(device, scale * memory_work_us / other_us);
  plan.partition_sms = {sms};
  // Steps that need no more than the other SMs keep to those. Larger ones may take over all.
  if (other_blocks + sms <= device.sm_count) plan.partition_sms.push_back(device.sm_count - sms);
  for (Step& step : steps) {
    step.lane = step.partition ? 1 : 2;  // The caller's stream would give one a head start.
    if (!step.partition && plan.partition_sms.size() > 1) step.partition = 1;
  }
  link_lanes(steps, step_dependencies(steps, analysis.problem.dependencies));
  return true;
}

bool coarsen(std::vector<Step>& steps, const TaskAnalysis& analysis, double waves, bool prefetch) {
  constexpr double short_block_us = 5;

  bool changed = false;
  for (Step& step : steps) {
    if (step.form != Form::grid || !analysis[step.tasks.front()].is_kernel()) continue;
    double blocks = 0;  // That can take turns.
    double block_us = 0;
    for (const TaskId task : step.tasks) {
      if (!analysis.kinds()[analysis[task].kind].traits.no_loop.empty()) continue;
      blocks += static_cast<double>(analysis[task].blocks);
      block_us = std::max(block_us, analysis[task].timing.block_us);
    }
    if (blocks == 0 || block_us > short_block_us) continue;
    Step looping = step;
    looping.coarsening = 2;
    looping.prefetch = prefetch;
    const std::size_t fit = analysis.resources(looping).occupancy;
    if (fit == 0) continue;
    const double slots = waves * static_cast<double>(fit * analysis.problem.device.sm_count);
    step.coarsening = static_cast<std::uint8_t>(std::min(std::ceil(blocks / slots), 64.0));
    step.prefetch = prefetch && step.coarsening > 1;
    changed = changed || step.coarsening > 1;
  }
  return changed;
}

bool prefetch_while_waiting(std::vector<Step>& steps, const TaskAnalysis& analysis) {
  if (!analysis.problem.costs.overlaps_launches()) return false;
  for (Step& step : steps) {
    step.prefetch =
        step.start == Start::early || (step.form != Form::grid && step.resident_blocks == 0);
  }
  return std::ranges::any_of(steps, &Step::prefetch);
}

}  // namespace fatkernel
