// Ways for the host to wait for the GPU. This header is plain C++ and needs no nvcc.
//
//   fatkernel::Completion completion(fatkernel::Wait::poll);
//   kernel<<<grid, block, 0, stream>>>(...);
//   completion.record(stream);
//   while (!completion.done() && have_other_work()) do_other_work();
//   if (!completion.wait_for(std::chrono::seconds(1))) give_up();
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <future>
#include <limits>
#include <memory>
#include <stdexcept>
#include <thread>
#include <tuple>
#include <utility>

#include <cuda_runtime_api.h>

#include <fatkernel/detail/outside_capture.hpp>
#include <fatkernel/error.hpp>

namespace fatkernel {

/// What a thread does while it waits. None of these changes the device's scheduling flags.
enum class Wait : std::uint8_t {
  spin,      ///< Asks without pause. It wakes soonest and takes a whole core.
  yield,     ///< Offers the core to other threads between two questions.
  block,     ///< Sleeps until the driver wakes it.
  poll,      ///< Sleeps for an interval between two questions.
  callback,  ///< Sleeps until a host function on the stream wakes it. Later work waits for that.
};

/// The end of some work on a stream. Every call throws CudaError once a kernel has faulted, so a
/// fault never looks like work that is still running. Several threads may ask and wait at once, but
/// not during `record`. It may be destroyed while its work still runs. Movable, not copyable.
class Completion {
 public:
  /// Any std::chrono duration converts to it.
  using Seconds = std::chrono::duration<double>;

  /// It serves the streams of the device that is current now. `poll_interval` is the sleep
  /// between two questions. Throws std::invalid_argument unless that is above 0 and at most an
  /// hour.
  explicit Completion(Wait way, Seconds poll_interval = std::chrono::microseconds(100))
      : way_(way), poll_interval_(poll_interval) {
    if (!(poll_interval.count() > 0) || poll_interval > std::chrono::hours(1)) {
      throw std::invalid_argument("a poll interval must be above 0 and at most an hour");
    }
    const unsigned flags =
        cudaEventDisableTiming | (way == Wait::block ? cudaEventBlockingSync : 0);
    cudaEvent_t event = nullptr;
    fatkernel::check(cudaEventCreateWithFlags(&event, flags), "creating an event");
    event_.reset(event);
  }

  /// From now on it stands for all that is queued on `stream` so far. Before the first call it is
  /// done. Throws std::invalid_argument if the stream is being captured, since nothing then runs.
  void record(cudaStream_t stream) {
    cudaStreamCaptureStatus capture{};
    fatkernel::check(cudaStreamIsCapturing(stream, &capture), "recording a completion");
    if (capture != cudaStreamCaptureStatusNone) {
      throw std::invalid_argument(
          "a Completion cannot be recorded under stream capture; record it after cudaGraphLaunch");
    }
    fatkernel::check(cudaEventRecord(event_.get(), stream), "recording a completion");
    if (way_ != Wait::callback) return;
    called_ = {};
    auto promise = std::make_unique<std::promise<void>>();
    std::future<void> called = promise->get_future();
    fatkernel::check(cudaLaunchHostFunc(stream, keep_promise, promise.get()),
                     "queueing a host function");
    std::ignore = promise.release();  // The host function owns it, and may outlive this object.
    called_ = std::move(called);
  }

  /// Whether the work has ended. It never blocks.
  [[nodiscard]] bool done() const {
    const detail::OutsideCapture guard;  // Or asking would spoil another thread's capture.
    const cudaError_t state = cudaEventQuery(event_.get());
    if (state != cudaErrorNotReady) fatkernel::check(state, "waiting for the GPU");
    return state == cudaSuccess;
  }

  /// Returns when the work has ended.
  void wait() const {
    if (way_ == Wait::block) {
      const detail::OutsideCapture guard;
      fatkernel::check(cudaEventSynchronize(event_.get()), "waiting for the GPU");
    } else {
      std::ignore = wait_for(Seconds(std::numeric_limits<double>::infinity()));
    }
  }

  /// Returns false if the work has not ended after `timeout`; it then still runs. CUDA's blocking
  /// wait has no time-out, so here `Wait::block` sleeps by other means.
  [[nodiscard]] bool wait_for(Seconds timeout) const {
    const auto start = std::chrono::steady_clock::now();
    while (!done()) {
      const Seconds left = timeout - (std::chrono::steady_clock::now() - start);
      if (!(left.count() > 0)) return false;  // Also for a NaN.
      pause(left);
    }
    return true;
  }

 private:
  static void CUDART_CB keep_promise(void* address) {
    std::unique_ptr<std::promise<void>>(static_cast<std::promise<void>*>(address))->set_value();
  }

  void pause(Seconds at_most) const {
    // CUDA never calls a host function after a fault, so that sleeper must look now and then.
    constexpr Seconds fault_interval = std::chrono::milliseconds(50);
    if (way_ == Wait::yield) {
      std::this_thread::yield();
    } else if (called_.valid()) {
      called_.wait_for(std::min(at_most, fault_interval));
    } else if (way_ != Wait::spin) {
      std::this_thread::sleep_for(std::min(at_most, poll_interval_));
    }
  }

  struct DestroyEvent {
    void operator()(cudaEvent_t event) const { cudaEventDestroy(event); }
  };

  Wait way_;
  Seconds poll_interval_;
  std::unique_ptr<CUevent_st, DestroyEvent> event_;
  std::shared_future<void> called_;
};

}  // namespace fatkernel
