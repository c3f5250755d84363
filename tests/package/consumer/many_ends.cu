// A graph that still has many ends once its kernels are fused.
#include <algorithm>
#include <cstdio>
#include <exception>
#include <vector>

#include <fatkernel/graph.hpp>

using fatkernel::check;

__global__ void add_one(int* values) { ++values[threadIdx.x]; }

int main() try {
  if (int gpus = 0; cudaGetDeviceCount(&gpus) != cudaSuccess || gpus == 0) {
    std::fprintf(stderr, "there is no usable GPU\n");
    return 3;
  }
  constexpr int lanes = 16;
  constexpr int kernels = 256;
  constexpr int count = 64;
  constexpr std::size_t bytes = count * sizeof(int);
  std::vector<int*> arrays(kernels + lanes);
  for (int*& array : arrays) {
    check(cudaMalloc(&array, bytes), "allocating");
    check(cudaMemset(array, 0, bytes), "clearing");
  }

  // Each lane is a chain of unrelated kernels and then a memset, which is not fused.
  cudaGraph_t graph = nullptr;
  check(cudaGraphCreate(&graph, 0), "creating a graph");
  std::vector<cudaGraphNode_t> nodes(arrays.size());
  for (int i = 0; i < kernels + lanes; ++i) {
    const cudaGraphNode_t* const before = i < lanes ? nullptr : &nodes[i - lanes];
    const std::size_t edges = i < lanes ? 0 : 1;
    if (i < kernels) {
      void* argument = static_cast<void*>(&arrays[i]);
      cudaKernelNodeParams launch{};
      launch.func = reinterpret_cast<void*>(add_one);
      launch.blockDim = count;
      launch.kernelParams = &argument;
      check(cudaGraphAddKernelNode(&nodes[i], graph, before, edges, &launch), "adding a kernel");
    } else {
      const cudaMemsetParams fill{arrays[i], 0, 1, sizeof(int), count, 1};
      check(cudaGraphAddMemsetNode(&nodes[i], graph, before, edges, &fill), "adding a memset");
    }
  }

  const auto faster = fatkernel::optimize(graph, {.kernels_stay_in_allocations = true});
  std::fputs(faster.account().text.c_str(), stdout);
  cudaGraphExec_t exec = nullptr;
  check(cudaGraphInstantiate(&exec, faster.graph()), "instantiating");
  check(cudaGraphLaunch(exec, nullptr), "launching");
  std::ptrdiff_t ones = 0;
  std::vector<int> values(count);
  for (const int* array : arrays) {
    check(cudaMemcpy(values.data(), array, bytes, cudaMemcpyDefault), "copying");
    ones += std::count(values.begin(), values.end(), 1);
  }
  std::printf("%td of %zu values are right\n", ones, arrays.size() * count);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
