#include "harness/runtime/graph_launches_only.hpp"

#include <utility>

#include "harness/runtime/handles.hpp"

namespace fatkernel {
namespace {

thread_local GraphLaunchesOnly* innermost = nullptr;

/// For CUDA's calls that take a graph, edges and then `what`.
template <class Add, class... What>
void launch_as_node(cudaStream_t stream, Add add, What... what) {
  const Graph graph = make_graph();
  cudaGraphNode_t node = nullptr;
  check(add(&node, graph.get(), nullptr, 0, what...), "adding a graph node");
  innermost->launch(graph, stream);
}

}  // namespace

GraphLaunchesOnly::GraphLaunchesOnly() : outer_(std::exchange(innermost, this)) {}

GraphLaunchesOnly::~GraphLaunchesOnly() { innermost = outer_; }

bool GraphLaunchesOnly::is_active() { return innermost != nullptr; }

void GraphLaunchesOnly::launch(const Graph& graph, cudaStream_t stream) {
  launch_graph(latest_.emplace_back(instantiate(graph.get())), stream);
  if (latest_.size() > 4) latest_.pop_front();
}

void queue_zeros(void* to, std::size_t bytes, cudaStream_t stream) {
  if (innermost == nullptr) {
    check(cudaMemsetAsync(to, 0, bytes, stream), "queueing a memset");
  } else if (bytes > 0) {
    const cudaMemsetParams zeros{to, 0, 0, 1, bytes, 1};
    launch_as_node(stream, cudaGraphAddMemsetNode, &zeros);
  }
}

void queue_device_copy(const void* from, void* to, std::size_t bytes, cudaStream_t stream) {
  if (innermost == nullptr) {
    queue_copy(from, to, bytes, stream);
  } else if (bytes > 0) {
    launch_as_node(stream, cudaGraphAddMemcpyNode1D, to, from, bytes, cudaMemcpyDefault);
  }
}

void queue_kernel(const cudaKernelNodeParams& kernel, cudaStream_t stream) {
  if (innermost == nullptr) {
    check(cudaLaunchKernel(kernel.func, kernel.gridDim, kernel.blockDim, kernel.kernelParams, 0,
                           stream),
          "launching a kernel");
  } else {
    launch_as_node(stream, cudaGraphAddKernelNode, &kernel);
  }
}

}  // namespace fatkernel
