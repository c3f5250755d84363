#pragma once

#include <cstddef>
#include <functional>

#include "harness/measure/sampling.hpp"
#include "harness/runtime/executor.hpp"
#include "harness/runtime/gate.hpp"
#include "harness/runtime/handles.hpp"
#include "harness/runtime/mix_memory.hpp"

namespace fatkernel {

/// Times work on one mix's memory, in one cache state.
class Timer {
 public:
  Timer(const MixMemory& memory, cudaStream_t stream, Cache cache, const DeviceSpec& device);

  /// Warms `work` up and returns a source of samples of it, which must not outlive the timer. Each
  /// sample runs the work twice: freely, for the host's times, and then between two events behind
  /// the gate. Work that blocks the host, or keeps timing the gate out, is timed without it.
  [[nodiscard]] std::function<Sample()> source(ReadyPlan work);

  /// One run with no gate and no events, which gives the host's times alone.
  [[nodiscard]] Sample run_freely(const Enqueue& work) const;

  /// Restores what a run consumes, flushes L2 if the cache is to be cold, and waits for both.
  void set_up_run() const;

  /// The device memory that a timer takes.
  static std::size_t scratch_bytes(Cache cache, const DeviceSpec& device);

 private:
  void run_between_events(const Enqueue& work, Sample& sample);

  const MixMemory& memory_;
  cudaStream_t stream_;
  std::size_t flush_bytes_;
  DeviceMemory flush_;
  Gate gate_;
  Event start_ = make_event(cudaEventDefault);
  Event stop_ = make_event(cudaEventDefault);
};

}  // namespace fatkernel
