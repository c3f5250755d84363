#include "harness/gpu/mix_memory.hpp"

#include <numeric>

#include "harness/model/stable_hash.hpp"

namespace fatkernel {

MixMemory::MixMemory(const Mix& mix) : mix_(mix) {
  validate(mix);
  for (const Buffer& buffer : mix.buffers)
    buffers_.push_back(allocate(buffer.size * sizeof(float)));
  std::vector<BufferId> every_buffer(mix.buffers.size());
  std::iota(every_buffer.begin(), every_buffer.end(), 0);
  all_ = whole_buffers(every_buffer);
  consumed_ = whole_buffers(consumed_buffers(mix));
}

float* MixMemory::address(const Range& range) const {
  return reinterpret_cast<float*>(buffers_[range.buffer].get()) + range.offset;
}

Segment MixMemory::segment(const Range& range) const {
  const Buffer& buffer = mix_.buffers[range.buffer];
  return {.data = address(range),
          .size = range.size,
          .init = buffer.init,
          .seed = stable_hash(buffer.name) + range.offset,
          .tolerance = buffer.tolerance};
}

Segments MixMemory::whole_buffers(const std::vector<BufferId>& buffers) const {
  std::vector<Segment> segments;
  segments.reserve(buffers.size());
  for (const BufferId id : buffers) segments.push_back(segment({id, 0, mix_.buffers[id].size}));
  return Segments(std::move(segments));
}

}  // namespace fatkernel
