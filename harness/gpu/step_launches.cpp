#include "harness/gpu/step_launches.hpp"

#include <algorithm>
#include <cstring>
#include <map>
#include <memory>
#include <utility>

#include "harness/model/arithmetic.hpp"
#include "harness/model/copies.hpp"

namespace fatkernel {
namespace {

std::vector<float*> addresses(const Task& task, const MixMemory& memory) {
  std::vector<float*> result;
  result.reserve(task.operands.size());
  for (const Operand& operand : task.operands) result.push_back(memory.address(operand.range));
  return result;
}

BoundLaunch bind(const Task& task, const MixMemory& memory, BlockRecord* records) {
  const auto& launch = std::get<KernelLaunch>(task.work);
  BoundLaunch bound{&launch, launch.arguments, records};
  const std::vector<float*> operands = addresses(task, memory);
  for (std::size_t i = 0; i < operands.size(); ++i) {
    std::memcpy(&bound.arguments[launch.pointer_offsets[i]], static_cast<const void*>(&operands[i]),
                sizeof(float*));
  }
  return bound;
}

Enqueue prepare_copies(const Step& step, const MixMemory& memory) {
  return [&memory, transfers = join_copies(memory.mix(), step.tasks)](cudaStream_t stream) {
    for (const auto& [from, to] : transfers) {
      queue_copy(memory.address(from), memory.address(to), from.size * sizeof(float), stream);
    }
  };
}

/// Each step's part in starting the next one on its lane, and in waiting for the previous one.
std::vector<Prelude> preludes_of(const Plan& plan) {
  std::vector<Prelude> result(plan.steps.size());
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

std::vector<Prefetch> list_prefetches(const Step& step, const MixMemory& memory,
                                      const std::vector<bool>& written) {
  constexpr std::size_t unit = 16;
  // A block with more to read runs for long enough to hide the latency by itself.
  constexpr std::size_t most_slice_bytes = 32 << 10;
  std::vector<Prefetch> list;
  for (const TaskId id : step.tasks) {
    const Task& task = memory.mix().tasks[id];
    std::vector<Prefetch> inputs(prefetches_per_task);
    for (const Operand& operand : task.operands) {
      void* address = memory.address(operand.range);
      std::size_t bytes = operand.bytes_moved();
      const BufferId buffer = operand.range.buffer;
      if (written[buffer] || memory.mix().buffers[buffer].space != Space::device) continue;
      if (std::align(unit, unit, address, bytes) == nullptr) continue;
      const std::size_t slice = unit * divide_up(bytes / unit, task.launch()->grid.volume());
      if (slice > most_slice_bytes || !std::in_range<std::uint32_t>(bytes)) continue;
      inputs.push_back({static_cast<const std::byte*>(address), static_cast<std::uint32_t>(slice),
                        static_cast<std::uint32_t>(bytes / unit * unit)});
    }
    std::ranges::sort(inputs, std::greater(), &Prefetch::bytes);
    list.insert(list.end(), inputs.begin(), inputs.begin() + prefetches_per_task);
  }
  return list;
}

std::vector<cudaLaunchAttribute> attributes_of(const Step& step) {
  std::vector<cudaLaunchAttribute> attributes;
  const auto add = [&](cudaLaunchAttributeID id) -> cudaLaunchAttributeValue& {
    attributes.emplace_back().id = id;
    return attributes.back().val;
  };
  if (step.start != Start::after_end) {
    add(cudaLaunchAttributeProgrammaticStreamSerialization).programmaticStreamSerializationAllowed =
        1;
  }
  if (step.urgent) {
    check(cudaDeviceGetStreamPriorityRange(nullptr, &add(cudaLaunchAttributePriority).priority),
          "reading the range of priorities");
  }
  if (step.carve_out_pct) {
    add(cudaLaunchAttributePreferredSharedMemoryCarveout).sharedMemCarveout = *step.carve_out_pct;
  }
  return attributes;
}

}  // namespace

std::vector<Enqueue> prepare_steps(const Plan& plan, const MixMemory& memory, const Fuser& fuser,
                                   std::span<BlockRecord* const> records) {
  const std::vector<Task>& tasks = memory.mix().tasks;
  const bool all_grids =
      std::ranges::all_of(plan.steps, [](const Step& step) { return step.form == Form::grid; });
  const Dependencies dependencies = all_grids ? Dependencies() : find_dependencies(memory.mix());
  const std::vector<Prelude> preludes = preludes_of(plan);
  const bool prefetches_any = std::ranges::any_of(plan.steps, &Step::prefetch);
  const std::vector<bool> written =
      prefetches_any ? written_buffers(memory.mix()) : std::vector<bool>();
  std::vector<Enqueue> work;
  for (const Step& step : plan.steps) {
    const Task& first = tasks.at(step.tasks.at(0));
    if (first.is_copy()) {
      work.push_back(prepare_copies(step, memory));
      continue;
    }
    if (const auto* call = std::get_if<LibraryCall>(&first.work); call && !step.fused()) {
      work.emplace_back(
          [call, operands = addresses(first, memory)](cudaStream_t s) { (*call)(s, operands); });
      continue;
    }
    std::vector<BoundLaunch> bound;
    bound.reserve(step.tasks.size());
    for (const TaskId id : step.tasks) {
      bound.push_back(bind(tasks.at(id), memory, records.empty() ? nullptr : records[id]));
    }
    const Dependencies order =
        step.form == Form::grid ? Dependencies() : dependencies_among(step.tasks, dependencies);
    Prelude prelude = preludes[work.size()];
    std::shared_ptr<std::byte> prefetches;
    if (step.prefetch) {
      prefetches = detail::upload(
          std::as_bytes(std::span<const Prefetch>(list_prefetches(step, memory, written))));
      prelude.prefetches = reinterpret_cast<const Prefetch*>(prefetches.get());
    }
    const auto launch =
        std::make_shared<Launch>(step.fused() ? fuser.fused(bound, step, order, prelude)
                                              : fuser.alone(bound.front(), prelude));
    launch->shared_bytes = std::max<std::size_t>(launch->shared_bytes, step.min_shared_bytes);
    detail::allow_shared_memory(launch->kernel, launch->shared_bytes);
    work.emplace_back([launch, prefetches, attributes = attributes_of(step)](cudaStream_t stream) {
      launch->queue(stream, attributes);
    });
  }
  return work;
}

}  // namespace fatkernel
