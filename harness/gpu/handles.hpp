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

/// Copies from the device when the work queued on `stream` is done, and waits for that.
template <class T>
void download(const T* from, std::span<T> to, cudaStream_t stream) {
  check(cudaMemcpyAsync(to.data(), from, to.size_bytes(), cudaMemcpyDeviceToHost, stream),
        "copying from the GPU");
  check(cudaStreamSynchronize(stream), "copying from the GPU");
}

}  // namespace fatkernel
