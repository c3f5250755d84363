#include "harness/runtime/step_launches.hpp"

#include <algorithm>
#include <cstring>
#include <memory>
#include <utility>

#include "harness/model/copies.hpp"
#include "harness/runtime/probes.hpp"

namespace fatkernel {
namespace {

BoundLaunch bind(const Task& task, const MixMemory& memory, BlockRecord* records) {
  const auto& launch = std::get<KernelLaunch>(task.work);
  BoundLaunch bound{&launch, launch.arguments, records};
  for (std::size_t i = 0; i < launch.pointer_offsets.size(); ++i) {
    const void* const address = memory.address<void>(task.operands[i].range);
    std::memcpy(&bound.arguments[launch.pointer_offsets[i]], static_cast<const void*>(&address),
                sizeof address);
  }
  return bound;
}

Enqueue prepare_copies(const Step& step, const MixMemory& memory) {
  return [&memory, transfers = join_copies(memory.mix(), step.tasks)](cudaStream_t stream) {
    for (const auto& [from, to] : transfers) {
      queue_copy(memory.address<void>(from), memory.address<void>(to), memory.mix().bytes(from),
                 stream);
    }
  };
}

Enqueue prepare_call(const LibraryCall& call, const Task& task, const MixMemory& memory) {
  std::vector<float*> operands;
  operands.reserve(task.operands.size());
  for (const Operand& operand : task.operands) operands.push_back(memory.address(operand.range));
  return [&call, operands](cudaStream_t stream) { call(stream, operands); };
}

/// What runs the step, if that is nobody's launch but the task's owner's.
const LibraryCall* call_for(const Step& step, const Task& first, Prologue prologue, bool traced) {
  if (step.fused()) return nullptr;
  const KernelLaunch* launch = first.launch();
  if (launch == nullptr) return std::get_if<LibraryCall>(&first.work);
  return launch->as_given && !traced && prologue.empty() && !step.has_settings() ? &launch->as_given
                                                                                 : nullptr;
}

Enqueue prepare_fill(const Task& task, const MixMemory& memory) {
  return [&memory, range = task.operands[0].range,
          bits = std::get<Fill>(task.work).bits](cudaStream_t stream) {
    queue_fill(memory.address<void>(range), range.size, memory.mix().element_bytes(range), bits,
               stream);
  };
}

DeviceMemory upload_prefetches(const Step& step, const MixMemory& memory,
                               const std::vector<bool>& written) {
  std::vector<Prefetch> list;
  for (const PlannedPrefetch& planned : plan_prefetches(memory.mix(), step, written)) {
    const std::byte* const address =
        planned.bytes == 0 ? nullptr
                           : memory.address<std::byte>({planned.buffer}) + planned.offset_bytes;
    list.push_back({address, planned.slice_bytes, planned.bytes});
  }
  return detail::upload(std::as_bytes(std::span(list)));
}

std::vector<cudaLaunchAttribute> attributes_of(const Step& step, const Launch& launch) {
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
  if (launch.cooperative) add(cudaLaunchAttributeCooperative).cooperative = 1;
  return attributes;
}

/// A launch with all that it reads.
class ReadyLaunch {
 public:
  ReadyLaunch(Launch launch, const Step& step, DeviceMemory prefetches)
      : launch_(std::move(launch)),
        prefetches_(std::move(prefetches)),
        attributes_(attributes_of(step, launch_)) {
    if (step.min_shared_bytes > 0 && launch_.may_pad) {
      launch_.shared_bytes =
          step.padded(launch_.shared_bytes, detail::attributes_of(launch_.kernel).sharedSizeBytes);
    }
    detail::allow_shared_memory(launch_.kernel, launch_.shared_bytes);
    for (const std::size_t offset : launch_.parameter_offsets) {
      parameters_.push_back(&launch_.parameter[offset]);
    }
  }

  void queue(cudaStream_t stream) {
    const cudaLaunchConfig_t config{
        launch_.grid, launch_.block,      launch_.shared_bytes,
        stream,       attributes_.data(), static_cast<unsigned>(attributes_.size())};
    check(cudaLaunchKernelExC(&config, launch_.kernel, parameters_.data()), "launching a kernel");
  }

 private:
  Launch launch_;
  DeviceMemory prefetches_;
  std::vector<cudaLaunchAttribute> attributes_;
  std::vector<void*> parameters_;
};

}  // namespace

std::vector<Enqueue> prepare_steps(const Plan& plan, const MixMemory& memory, const Fuser& fuser,
                                   std::span<BlockRecord* const> records) {
  const std::vector<Task>& tasks = memory.mix().tasks;
  const bool all_grids =
      std::ranges::all_of(plan.steps, [](const Step& step) { return step.form == Form::grid; });
  const Dependencies dependencies = all_grids ? Dependencies() : find_dependencies(memory.mix());
  const std::vector<Prologue> prologues = prologues_of(plan);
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
    Prologue prologue = prologues[work.size()];
    if (const LibraryCall* call = call_for(step, first, prologue, !records.empty())) {
      work.push_back(prepare_call(*call, first, memory));
      continue;
    }
    if (first.launch() == nullptr && !step.fused()) {
      work.push_back(prepare_fill(first, memory));
      continue;
    }
    std::vector<BoundLaunch> bound;
    bound.reserve(step.tasks.size());
    for (const TaskId id : step.tasks) {
      bound.push_back(bind(tasks.at(id), memory, records.empty() ? nullptr : records[id]));
    }
    const Dependencies order =
        step.form == Form::grid ? Dependencies() : dependencies_among(step.tasks, dependencies);
    DeviceMemory prefetches = step.prefetch ? upload_prefetches(step, memory, written) : nullptr;
    prologue.prefetches = reinterpret_cast<const Prefetch*>(prefetches.get());
    const auto launch = std::make_shared<ReadyLaunch>(
        step.fused() ? fuser.fused(bound, step, order, prologue) : fuser.alone(bound[0], prologue),
        step, std::move(prefetches));
    work.emplace_back([launch](cudaStream_t stream) { launch->queue(stream); });
  }
  return work;
}

}  // namespace fatkernel
