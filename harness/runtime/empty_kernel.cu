#include <fatkernel/error.hpp>

#include "harness/runtime/empty_kernel.hpp"

namespace fatkernel {
namespace {

__global__ void fatkernel_empty() {}

}  // namespace

void launch_empty(cudaStream_t stream) {
  fatkernel_empty<<<1, 1, 0, stream>>>();
  check(cudaGetLastError(), "launching an empty kernel");
}

cudaKernelNodeParams empty_kernel_node() {
  cudaKernelNodeParams node{};
  node.func = reinterpret_cast<void*>(&fatkernel_empty);
  node.gridDim = node.blockDim = dim3(1);
  return node;
}

}  // namespace fatkernel
