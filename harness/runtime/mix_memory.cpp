#include "harness/runtime/mix_memory.hpp"

#include <cstring>
#include <numeric>

#include <fmt/core.h>

#include "harness/model/errors.hpp"
#include "harness/support/arithmetic.hpp"

namespace fatkernel {
namespace {

std::shared_ptr<void> pin(const Buffer& buffer, std::size_t bytes) {
  void* address = nullptr;
  const unsigned flags = buffer.space == Space::mapped ? cudaHostAllocMapped : cudaHostAllocDefault;
  try {
    check(cudaHostAlloc(&address, bytes, flags), "pinning buffer " + buffer.name);
  } catch (const CudaError& error) {
    if (error.code() != cudaErrorMemoryAllocation) throw;
    throw UnsupportedError(
        fmt::format("the host cannot pin {} bytes for buffer {}", buffer.bytes(), buffer.name));
  }
  return {address, cudaFreeHost};
}

}  // namespace

MixMemory::MixMemory(const Mix& mix, std::size_t guard_bytes)
    : mix_(mix), guard_bytes_(guard_bytes) {
  validate(mix);
  for (const Buffer& buffer : mix.buffers) buffers_.push_back(allocate_for(buffer));
  for (BufferId id = 0; id < buffers_.size(); ++id)
    buffers_[id].initial = upload(mix.buffers[id].init);
  if (guard_bytes > 0) guards_ = list_guards();
  std::vector<BufferId> every_buffer(mix.buffers.size());
  std::iota(every_buffer.begin(), every_buffer.end(), 0);
  all_ = select(every_buffer);
  consumed_ = select(consumed_buffers(mix));
}

MixMemory::MixMemory(const MixMemory& home, const std::map<void*, void*>& moved)
    : mix_(home.mix_), guard_bytes_(home.guard_bytes_), buffers_(home.buffers_) {
  for (Allocation& buffer : buffers_) {
    const auto place = moved.find(buffer.reachable);
    if (place != moved.end()) buffer.reachable = static_cast<std::byte*>(place->second);
  }
  for (const BufferId id : transferred_buffers(mix_)) {
    allocate_with_guards(mix_.buffers[id], buffers_[id]);
  }
  consumed_ = select(consumed_buffers(mix_));
}

void MixMemory::allocate_with_guards(const Buffer& buffer, Allocation& allocation) const {
  const std::size_t bytes = buffer.bytes() + (2 * guard_bytes_);
  allocation.owner = buffer.is_pinned() ? pin(buffer, bytes) : allocate(bytes);
  allocation.reachable = static_cast<std::byte*>(allocation.owner.get()) + guard_bytes_;
}

MixMemory::Allocation MixMemory::allocate_for(const Buffer& buffer) const {
  Allocation allocation;
  auto* const borrowed = static_cast<std::byte*>(buffer.borrowed);
  if (borrowed != nullptr && buffer.space != Space::pageable) {
    allocation.reachable = borrowed;
  } else {
    allocate_with_guards(buffer, allocation);
  }
  if (buffer.space == Space::pageable) {
    allocation.pageable = borrowed != nullptr
                              ? std::shared_ptr<std::byte[]>(borrowed, [](std::byte*) {})
                              : std::make_unique_for_overwrite<std::byte[]>(buffer.bytes());
  }
  return allocation;
}

DeviceMemory MixMemory::upload(const Init& init) const {
  if (init.kind != Init::Kind::data) return nullptr;
  if (init.pointers.empty()) return detail::upload(*init.data);
  std::vector<std::byte> data = *init.data;
  for (const auto& [at, target] : init.pointers) {
    const std::byte* const pointer = address<std::byte>({target.buffer}) + target.offset_bytes;
    std::memcpy(&data[at], static_cast<const void*>(&pointer), sizeof pointer);
  }
  return detail::upload(data);
}

Segments MixMemory::list_guards() const {
  std::vector<Segment> segments;
  for (BufferId id = 0; id < buffers_.size(); ++id) {
    const std::size_t bytes = buffers_[id].owner ? guard_bytes_ : 0;
    std::byte* const begin = buffers_[id].reachable;
    for (std::byte* const data : {begin - bytes, begin + mix_.buffers[id].bytes()}) {
      // Buffers get different bytes, or a kernel that overran two of them could copy one's guard to
      // the other's. As floats they are huge, so that reading them shows.
      segments.push_back({.data = data,
                          .size = bytes,
                          .type = ElementType::u8,
                          .kind = Init::Kind::constant,
                          .constant = 0xe0 + (id % 29)});
    }
  }
  return Segments(std::move(segments));
}

Segment MixMemory::segment(const Range& range) const {
  return segment(range, mix_.buffers[range.buffer].init, buffers_[range.buffer].initial.get());
}

Segment MixMemory::segment(const Range& range, const Init& init, const std::byte* data) const {
  const Buffer& buffer = mix_.buffers[range.buffer];
  const std::size_t skipped = range.offset * size_of(buffer.type);
  return {.data = buffers_[range.buffer].reachable + skipped,
          .size = range.size,
          .type = buffer.type,
          .tolerance = buffer.tolerance,
          .copy = data != nullptr ? data + skipped : nullptr,
          .kind = init.kind,
          .constant = init.bits,
          .seed = stable_hash(buffer.name),
          .first = range.offset};
}

void MixMemory::update_mirrors(cudaStream_t stream) const {
  // The host reads pageable memory as it queues the copy, not when the stream comes to it.
  check(cudaStreamSynchronize(stream), "running the tasks");
  for (const BufferId id : all_.pageable) {
    queue_copy(buffers_[id].pageable.get(), buffers_[id].reachable, mix_.buffers[id].bytes(),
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
    download<std::byte>(buffers_[id].reachable,
                        {buffers_[id].pageable.get(), mix_.buffers[id].bytes()}, stream);
  }
}

}  // namespace fatkernel
