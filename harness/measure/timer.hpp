#pragma once

#include <cstddef>
#include <memory>

#include "harness/measure/sampling.hpp"
#include "harness/runtime/executor.hpp"
#include "harness/runtime/gate.hpp"
#include "harness/runtime/handles.hpp"
#include "harness/runtime/mix_memory.hpp"

namespace fatkernel {

/// Times work on one mix's memory, in one cache state and in the context that it was made in.
class Timer {
 public:
  Timer(const MixMemory& memory, cudaStream_t stream, Cache cache, const DeviceSpec& device);

  /// A timer like this one, for a stream and the memory of the current context.
  [[nodiscard]] Timer on(cudaStream_t stream, const MixMemory& memory) const {
    return {*this, stream, memory};
  }
  [[nodiscard]] const MixMemory& memory() const { return memory_; }
  [[nodiscard]] cudaStream_t stream() const { return stream_; }

  /// A gated sample runs the work twice: freely, for the host's times, and then between two events
  /// behind the gate. An ungated one has all its times from one free run between two events, and is
  /// also what work gets that keeps timing the gate out. The work must have run before.
  [[nodiscard]] Sample sample(const Enqueue& work, bool gated) const;

  /// Warms `work` up and returns a source of samples of it, which must not outlive the timer.
  [[nodiscard]] SampleSource source(ReadyPlan work) const;

  /// One run with no gate and no events, which gives the host's times alone.
  [[nodiscard]] Sample run_freely(const Enqueue& work) const;

  /// Restores what a run consumes, flushes L2 if the cache is to be cold, and waits for both.
  void set_up_run() const;

  /// The device memory that a timer takes, together with those that are made from it.
  static std::size_t scratch_bytes(Cache cache, const DeviceSpec& device);

 private:
  Timer(const Timer& other, cudaStream_t stream, const MixMemory& memory)
      : memory_(memory), stream_(stream), flush_bytes_(other.flush_bytes_), flush_(other.flush_) {}

  const MixMemory& memory_;
  cudaStream_t stream_;
  std::size_t flush_bytes_;
  std::shared_ptr<std::byte> flush_;
  Gate gate_;
  Event start_ = make_event(cudaEventDefault);
  Event stop_ = make_event(cudaEventDefault);
};

}  // namespace fatkernel
