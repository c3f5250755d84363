// What measuring needs beside the runtime's own handles.
#pragma once

#include <span>

#include <fatkernel/detail/launcher.hpp>

#include "harness/runtime/runtime.hpp"

namespace fatkernel {

using detail::allocate;
using detail::DeviceMemory;

inline void record_event(const Event& event, cudaStream_t stream) {
  check(cudaEventRecord(event.get(), stream), "recording an event");
}

inline void launch_graph(const GraphExec& instance, cudaStream_t stream) {
  check(cudaGraphLaunch(instance.get(), stream), "launching a graph");
}

/// Both must have fired.
inline double elapsed_us(cudaEvent_t first, cudaEvent_t second) {
  float milliseconds = 0;
  check(cudaEventElapsedTime(&milliseconds, first, second), "reading two events");
  return 1000.0 * milliseconds;
}

/// Copies to the host when the work queued on `stream` is done, and waits for that.
template <class T>
void download(const T* from, std::span<T> to, cudaStream_t stream) {
  queue_copy(from, to.data(), to.size_bytes(), stream);
  check(cudaStreamSynchronize(stream), "copying from the GPU");
}

}  // namespace fatkernel
