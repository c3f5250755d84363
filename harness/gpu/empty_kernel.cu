#include "harness/gpu/empty_kernel.hpp"

namespace fatkernel {
namespace {

__global__ void fatkernel_join() {}

}  // namespace

cudaKernelNodeParams empty_kernel_node() {
  cudaKernelNodeParams node{};
  node.func = reinterpret_cast<void*>(&fatkernel_join);
  node.gridDim = node.blockDim = dim3(1);
  return node;
}

}  // namespace fatkernel
