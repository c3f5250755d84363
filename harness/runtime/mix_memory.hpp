#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "harness/model/mix.hpp"
#include "harness/runtime/handles.hpp"
#include "harness/runtime/segments.hpp"

namespace fatkernel {

/// A mix's buffers, one allocation each, for the current device. The mix must outlive it. Kernels
/// fill and check them all, and since those cannot reach pageable memory, a pageable buffer has a
/// mirror on the device.
class MixMemory {
 public:
  /// Validates the mix and allocates, with `guard_bytes` on each side of each buffer that is not
  /// borrowed. That must be a multiple of 512. The contents are undefined until `reset`. Throws
  /// UnsupportedError if the host cannot pin that much.
  explicit MixMemory(const Mix& mix, std::size_t guard_bytes = 0);

  /// For running the mix in the current context, which is not that of `home`. It shares the
  /// buffers, except that `moved` has other addresses for some borrowed ones, and that it allocates
  /// the `transferred_buffers` anew. It has no list of guards.
  MixMemory(const MixMemory& home, const std::map<void*, void*>& moved);

  [[nodiscard]] const Mix& mix() const { return mix_; }
  /// The memory of a buffer that is not borrowed, with its guards.
  [[nodiscard]] std::span<std::byte> allocation(BufferId id) const {
    return {buffers_[id].reachable - guard_bytes_, mix_.buffers[id].bytes() + (2 * guard_bytes_)};
  }

  template <class T = float>
  [[nodiscard]] T* address(const Range& range) const {
    const Allocation& buffer = buffers_[range.buffer];
    return reinterpret_cast<T*>((buffer.pageable ? buffer.pageable.get() : buffer.reachable) +
                                (range.offset * mix_.element_bytes(range)));
  }

  /// `range` or its mirror, under the rule that it holds its initial values.
  [[nodiscard]] Segment segment(const Range& range) const;
  /// The same with the values of `init`. If those are data, they must be at `data` on the device.
  [[nodiscard]] Segment segment(const Range& range, const Init& init, const std::byte* data) const;

  /// A copy on the device of the data of `init`, with its pointers in place. Null if it has no
  /// data.
  [[nodiscard]] DeviceMemory upload(const Init& init) const;

  /// Two for each buffer: the bytes before it, and those after it.
  [[nodiscard]] const Segments& guards() const { return guards_; }
  [[nodiscard]] std::size_t guard_bytes() const { return guard_bytes_; }

  /// Queues giving every buffer its initial contents: inputs are restored and outputs poisoned.
  void reset(cudaStream_t stream) const {
    guards_.fill(stream);
    fill(all_, stream);
  }

  /// Queues the least that makes another run do the same work as the first.
  void restore(cudaStream_t stream) const { fill(consumed_, stream); }

  /// Waits for `stream`, and makes the mirrors show what the buffers now hold.
  void update_mirrors(cudaStream_t stream) const;

 private:
  struct Allocation {
    std::shared_ptr<void> owner;
    std::byte* reachable = nullptr;  // By kernels: the buffer or its mirror.
    std::shared_ptr<std::byte[]> pageable;
    std::shared_ptr<std::byte> initial;  // Only if that is data.
  };
  struct Selection {
    Segments segments;
    std::vector<BufferId> pageable;
  };

  void allocate_with_guards(const Buffer& buffer, Allocation& allocation) const;
  [[nodiscard]] Allocation allocate_for(const Buffer& buffer) const;
  [[nodiscard]] Segments list_guards() const;
  [[nodiscard]] Selection select(const std::vector<BufferId>& buffers) const;
  void fill(const Selection& selection, cudaStream_t stream) const;

  const Mix& mix_;
  std::size_t guard_bytes_;
  std::vector<Allocation> buffers_;
  Segments guards_;
  Selection all_;
  Selection consumed_;
};

}  // namespace fatkernel
