// Move-only owners of CUDA handles.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <type_traits>

#include <cuda_runtime_api.h>

#include <fatkernel/detail/launcher.hpp>
#include <fatkernel/error.hpp>

namespace fatkernel {

using detail::allocate;
using detail::DeviceMemory;
using detail::make_stream;
using detail::Stream;

template <auto destroy>
struct Destroy {
  void operator()(auto handle) const { destroy(handle); }
};
template <class Handle, auto destroy>
using Owner = std::unique_ptr<std::remove_pointer_t<Handle>, Destroy<destroy>>;

using Event = Owner<cudaEvent_t, cudaEventDestroy>;
using Graph = Owner<cudaGraph_t, cudaGraphDestroy>;
using GraphExec = Owner<cudaGraphExec_t, cudaGraphExecDestroy>;

inline Event make_event(unsigned flags) {
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, flags), "creating an event");
  return Event(event);
}

inline void record(const Event& event, cudaStream_t stream) {
  check(cudaEventRecord(event.get(), stream), "recording an event");
}

/// Both must have fired.
inline double elapsed_us(cudaEvent_t first, cudaEvent_t second) {
  float milliseconds = 0;
  check(cudaEventElapsedTime(&milliseconds, first, second), "reading two events");
  return 1000.0 * milliseconds;
}

/// Between any two kinds of memory.
inline void queue_copy(const void* from, void* to, std::size_t bytes, cudaStream_t stream) {
  check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream), "queueing a copy");
}

/// Copies to the host when the work queued on `stream` is done, and waits for that.
template <class T>
void download(const T* from, std::span<T> to, cudaStream_t stream) {
  queue_copy(from, to.data(), to.size_bytes(), stream);
  check(cudaStreamSynchronize(stream), "copying from the GPU");
}

}  // namespace fatkernel
