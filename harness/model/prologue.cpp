#include "harness/model/prologue.hpp"

#include <algorithm>
#include <functional>
#include <map>
#include <utility>

#include "harness/support/arithmetic.hpp"

namespace fatkernel {

std::vector<Prologue> prologues_of(const Plan& plan) {
  std::vector<Prologue> result(plan.steps.size());
  std::map<std::size_t, StepId> last_on_lane;
  for (StepId id = 0; id < plan.steps.size(); ++id) {
    const Step& step = plan.steps[id];
    result[id].wait_first = step.start == Start::early;
    result[id].wait_last = step.start == Start::beside;
    if (step.start != Start::after_end) result[last_on_lane.at(step.lane)].release_first = true;
    last_on_lane[step.lane] = id;
  }
  return result;
}

std::vector<PlannedPrefetch> plan_prefetches(const Mix& mix, const Step& step,
                                             const std::vector<bool>& written) {
  constexpr std::size_t unit = 16;
  // A block with more to read runs for long enough to hide the latency by itself.
  constexpr std::size_t most_slice_bytes = 32 << 10;
  const bool coarse = step.coarsening > 1;
  std::vector<PlannedPrefetch> list;
  for (const TaskId id : step.tasks) {
    const Task& task = mix.tasks[id];
    std::vector<PlannedPrefetch> inputs(prefetches_per_task);
    for (const Operand& operand : task.operands) {
      const Range& range = operand.range;
      const bool ready = coarse ? operand.reads() : !written[range.buffer];
      const Buffer& buffer = mix.buffers[range.buffer];
      const bool aligned = reinterpret_cast<std::uintptr_t>(buffer.borrowed) % unit == 0;
      if (!ready || !aligned || buffer.space != Space::device) continue;
      const std::size_t first = divide_up(range.offset * mix.element_bytes(range), unit);
      const std::size_t end = range.end() * mix.element_bytes(range) / unit;
      if (end <= first) continue;
      const std::size_t bytes = unit * (end - first);
      const std::size_t slice = unit * divide_up(end - first, task.blocks());
      if (slice > most_slice_bytes || !std::in_range<std::uint32_t>(bytes)) continue;
      inputs.push_back({range.buffer, unit * first, static_cast<std::uint32_t>(slice),
                        static_cast<std::uint32_t>(bytes)});
    }
    std::ranges::sort(inputs, std::greater(), &PlannedPrefetch::bytes);
    inputs.resize(coarse ? prefetches_per_task : 2);
    inputs.resize(prefetches_per_task);  // The rest are empty.
    list.insert(list.end(), inputs.begin(), inputs.end());
  }
  return list;
}

}  // namespace fatkernel
