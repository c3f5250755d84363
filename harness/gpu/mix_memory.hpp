#pragma once

#include <vector>

#include "harness/gpu/handles.hpp"
#include "harness/gpu/segments.hpp"
#include "harness/model/mix.hpp"

namespace fatkernel {

/// A mix's buffers on the current device, one allocation each. The mix must outlive it.
class MixMemory {
 public:
  /// Validates the mix and allocates. The contents are undefined until `reset`.
  explicit MixMemory(const Mix& mix);

  [[nodiscard]] const Mix& mix() const { return mix_; }
  [[nodiscard]] float* address(const Range& range) const;

  /// `range`, under the rule that it holds its initial values.
  [[nodiscard]] Segment segment(const Range& range) const;

  /// Queues giving every buffer its initial contents: inputs are restored and outputs poisoned.
  void reset(cudaStream_t stream) const { all_.fill(stream); }

  /// Queues the least that makes another run do the same work as the first.
  void restore(cudaStream_t stream) const { consumed_.fill(stream); }

 private:
  [[nodiscard]] Segments whole_buffers(const std::vector<BufferId>& buffers) const;

  const Mix& mix_;
  std::vector<DeviceMemory> buffers_;
  Segments all_;
  Segments consumed_;
};

}  // namespace fatkernel
