#pragma once

#include <memory>
#include <vector>

#include "harness/gpu/handles.hpp"
#include "harness/gpu/segments.hpp"
#include "harness/model/mix.hpp"

namespace fatkernel {

/// A mix's buffers, one allocation each, for the current device. The mix must outlive it. Kernels
/// fill and check them all, and since those cannot reach pageable memory, a pageable buffer has a
/// mirror on the device.
class MixMemory {
 public:
  /// Validates the mix and allocates. The contents are undefined until `reset`. Throws
  /// UnsupportedError if the host cannot pin that much.
  explicit MixMemory(const Mix& mix);

  [[nodiscard]] const Mix& mix() const { return mix_; }
  [[nodiscard]] float* address(const Range& range) const;

  /// `range` or its mirror, under the rule that it holds its initial values.
  [[nodiscard]] Segment segment(const Range& range) const;

  /// Queues giving every buffer its initial contents: inputs are restored and outputs poisoned.
  void reset(cudaStream_t stream) const { fill(all_, stream); }

  /// Queues the least that makes another run do the same work as the first.
  void restore(cudaStream_t stream) const { fill(consumed_, stream); }

  /// Waits for `stream`, and makes the mirrors show what the buffers now hold.
  void update_mirrors(cudaStream_t stream) const;

 private:
  struct Allocation {
    std::shared_ptr<void> reachable;  // By kernels: the buffer or its mirror.
    std::unique_ptr<float[]> pageable;
  };
  struct Selection {
    Segments segments;
    std::vector<BufferId> pageable;
  };

  [[nodiscard]] Selection select(const std::vector<BufferId>& buffers) const;
  void fill(const Selection& selection, cudaStream_t stream) const;

  const Mix& mix_;
  std::vector<Allocation> buffers_;
  Selection all_;
  Selection consumed_;
};

}  // namespace fatkernel
