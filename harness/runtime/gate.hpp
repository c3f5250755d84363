#pragma once

#include <chrono>

#include "harness/runtime/handles.hpp"
#include "harness/runtime/probes.hpp"

namespace fatkernel {

/// Holds a stream back while the host queues work on it, so that the GPU then runs that work
/// without waiting for the host.
class Gate {
 public:
  Gate() {
    void* flags = nullptr;
    check(cudaHostAlloc(&flags, sizeof(GateFlags), cudaHostAllocMapped), "allocating the gate");
    flags_.reset(static_cast<GateFlags*>(flags));
  }

  /// Shuts the gate on `stream`, calls `queue`, opens the gate and waits for the stream. The host
  /// can block behind a shut gate (a full launch queue, CUDA_LAUNCH_BLOCKING, a profiler), so the
  /// gate opens by itself after `timeout`; the result is then false.
  template <class Queue>
  [[nodiscard]] bool hold(cudaStream_t stream, std::chrono::nanoseconds timeout,
                          Queue queue) const {
    return hold(stream, timeout, queue, [] {});
  }

  /// The same, and calls `once_open` before it waits.
  template <class Queue, class OnceOpen>
  [[nodiscard]] bool hold(cudaStream_t stream, std::chrono::nanoseconds timeout, Queue queue,
                          OnceOpen once_open) const {
    shut(stream, timeout);
    try {
      queue();
      open();
      once_open();
    } catch (...) {
      open();
      cudaStreamSynchronize(stream);  // The gate kernel must not outlive its flags.
      throw;
    }
    check(cudaStreamSynchronize(stream), "waiting for a timed run");
    return !has_timed_out();
  }

  /// The parts of `hold`. The stream must pass the gate before that is destroyed.
  void shut(cudaStream_t stream, std::chrono::nanoseconds timeout) const {
    flags_->open = 0;
    flags_->timed_out = 0;
    launch_gate(flags_.get(), timeout.count(), stream);
  }
  void open() const { flags_->open = 1; }
  [[nodiscard]] bool has_timed_out() const { return flags_->timed_out != 0; }

 private:
  Owner<GateFlags*, cudaFreeHost> flags_;
};

}  // namespace fatkernel
