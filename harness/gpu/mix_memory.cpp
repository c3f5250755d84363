#include "harness/gpu/mix_memory.hpp"

#include <numeric>

#include <fmt/core.h>

#include "harness/model/errors.hpp"
#include "harness/model/stable_hash.hpp"

namespace fatkernel {
namespace {

std::shared_ptr<void> pin(const Buffer& buffer) {
  void* address = nullptr;
  const unsigned flags = buffer.space == Space::mapped ? cudaHostAllocMapped : cudaHostAllocDefault;
  try {
    check(cudaHostAlloc(&address, buffer.bytes(), flags), "pinning buffer " + buffer.name);
  } catch (const CudaError& error) {
    if (error.code() != cudaErrorMemoryAllocation) throw;
    throw UnsupportedError(
        fmt::format("the host cannot pin {} bytes for buffer {}", buffer.bytes(), buffer.name));
  }
  return {address, cudaFreeHost};
}

}  // namespace

MixMemory::MixMemory(const Mix& mix) : mix_(mix) {
  validate(mix);
  for (const Buffer& buffer : mix.buffers) {
    Allocation& allocation = buffers_.emplace_back();
    allocation.reachable = buffer.is_pinned() ? pin(buffer) : allocate(buffer.bytes());
    if (buffer.space == Space::pageable) {
      allocation.pageable = std::make_unique_for_overwrite<float[]>(buffer.size);
    }
  }
  std::vector<BufferId> every_buffer(mix.buffers.size());
  std::iota(every_buffer.begin(), every_buffer.end(), 0);
  all_ = select(every_buffer);
  consumed_ = select(consumed_buffers(mix));
}

float* MixMemory::address(const Range& range) const {
  const auto& [reachable, pageable] = buffers_[range.buffer];
  return (pageable ? pageable.get() : static_cast<float*>(reachable.get())) + range.offset;
}

Segment MixMemory::segment(const Range& range) const {
  const Buffer& buffer = mix_.buffers[range.buffer];
  return {.data = static_cast<float*>(buffers_[range.buffer].reachable.get()) + range.offset,
          .size = range.size,
          .init = buffer.init,
          .seed = stable_hash(buffer.name) + range.offset,
          .tolerance = buffer.tolerance};
}

void MixMemory::update_mirrors(cudaStream_t stream) const {
  // The host reads pageable memory as it queues the copy, not when the stream comes to it.
  check(cudaStreamSynchronize(stream), "running the tasks");
  for (const BufferId id : all_.pageable) {
    queue_copy(buffers_[id].pageable.get(), buffers_[id].reachable.get(), mix_.buffers[id].bytes(),
               stream);
  }
}

MixMemory::Selection MixMemory::select(const std::vector<BufferId>& buffers) const {
  std::vector<Segment> segments;
  std::vector<BufferId> pageable;
  for (const BufferId id : buffers) {
    segments.push_back(segment({id, 0, mix_.buffers[id].size}));
    if (buffers_[id].pageable) pageable.push_back(id);
  }
  return {Segments(std::move(segments)), std::move(pageable)};
}

void MixMemory::fill(const Selection& selection, cudaStream_t stream) const {
  selection.segments.fill(stream);
  for (const BufferId id : selection.pageable) {
    download<float>(static_cast<const float*>(buffers_[id].reachable.get()),
                    {buffers_[id].pageable.get(), mix_.buffers[id].size}, stream);
  }
}

}  // namespace fatkernel
