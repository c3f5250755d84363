// Plain launches on several streams slow a context for good (contexts.hpp), and so do the memsets
// and copies that the driver does with kernels. Launches of graphs never do.
#pragma once

#include <cstddef>
#include <deque>
#include <type_traits>

#include "harness/runtime/runtime.hpp"

namespace fatkernel {

/// While one lives, this thread measures in someone else's context, and makes no plain launch: each
/// function here launches a graph of one node instead.
class GraphLaunchesOnly {
 public:
  GraphLaunchesOnly();
  ~GraphLaunchesOnly();
  GraphLaunchesOnly(const GraphLaunchesOnly&) = delete;
  GraphLaunchesOnly& operator=(const GraphLaunchesOnly&) = delete;

  static bool is_active();
  void launch(const Graph& graph, cudaStream_t stream);

 private:
  GraphLaunchesOnly* outer_;
  std::deque<GraphExec> latest_;  // They may still be waiting behind a gate.
};

void queue_zeros(void* to, std::size_t bytes, cudaStream_t stream);
void queue_device_copy(const void* from, void* to, std::size_t bytes, cudaStream_t stream);
void queue_kernel(const cudaKernelNodeParams& kernel, cudaStream_t stream);

template <class... Parameters>
void queue_kernel(void (*kernel)(Parameters...), unsigned blocks, unsigned threads,
                  cudaStream_t stream, std::type_identity_t<Parameters>... arguments) {
  void* addresses[] = {static_cast<void*>(&arguments)...};
  queue_kernel({reinterpret_cast<void*>(kernel), blocks, threads, 0, addresses, nullptr}, stream);
}

}  // namespace fatkernel
