// Captures 96 small launches on one stream, and runs a faster graph in their place. In CMake:
//
//   add_executable(three_lines three_lines.cu)
//   target_link_libraries(three_lines PRIVATE fatkernel::fatkernel)
//   fatkernel_embed_ptx(three_lines)
#include <cstdio>
#include <exception>
#include <vector>

#include <fatkernel/graph.hpp>

using fatkernel::check;

__global__ void count_from(int first, int* values, int count) {
  const int i = (blockIdx.x * blockDim.x) + threadIdx.x;
  if (i < count) values[i] = first + i;
}

__global__ void square(int* values, int count) {
  const int i = (blockIdx.x * blockDim.x) + threadIdx.x;
  if (i < count) values[i] *= values[i];
}

int main() try {
  if (int gpus = 0; cudaGetDeviceCount(&gpus) != cudaSuccess || gpus == 0) {
    std::fprintf(stderr, "there is no usable GPU\n");
    return 3;
  }
  constexpr int array_count = 48;
  constexpr int count = 4096;
  std::vector<int*> arrays(array_count);
  for (int*& array : arrays) check(cudaMalloc(&array, count * sizeof(int)), "allocating");
  cudaStream_t stream = nullptr;
  check(cudaStreamCreate(&stream), "creating a stream");

  cudaGraph_t graph = nullptr;
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal), "starting the capture");
  for (int a = 0; a < array_count; ++a) {
    count_from<<<count / 256, 256, 0, stream>>>(a, arrays[a], count);
    square<<<count / 256, 256, 0, stream>>>(arrays[a], count);
  }
  check(cudaStreamEndCapture(stream, &graph), "ending the capture");

  // The option lets fatkernel find that launches on different arrays need not wait for each other.
  cudaGraphExec_t exec = nullptr;
  const auto faster = fatkernel::optimize(graph, {.kernels_stay_in_allocations = true});
  check(cudaGraphInstantiate(&exec, faster.graph()), "instantiating");
  check(cudaGraphLaunch(exec, stream), "launching");

  std::fputs(faster.account().text.c_str(), stdout);
  check(cudaStreamSynchronize(stream), "running the graph");
  int right = 0;
  std::vector<int> values(count);
  for (int a = 0; a < array_count; ++a) {
    check(cudaMemcpy(values.data(), arrays[a], count * sizeof(int), cudaMemcpyDefault), "copying");
    for (int i = 0; i < count; ++i) right += values[i] == (a + i) * (a + i) ? 1 : 0;
  }
  std::printf("%d of %d squares are right\n", right, array_count * count);

  cudaGraphExecDestroy(exec);
  cudaGraphDestroy(graph);
  cudaStreamDestroy(stream);
  for (int* array : arrays) cudaFree(array);
  return right == array_count * count ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
