// Host work while a kernel runs, and then a wait that frees the core and can give up.
//
//   nvcc -std=c++20 -Iinclude examples/waiting.cu -o /tmp/waiting
#include <chrono>
#include <cstdio>
#include <exception>

#include <fatkernel/completion.hpp>

using fatkernel::check;

__global__ void add_up(unsigned count, unsigned long long* total) {
  for (unsigned i = threadIdx.x + 1; i <= count; i += blockDim.x) atomicAdd(total, i);
}

int main() try {
  constexpr unsigned count = 100'000;
  unsigned long long* on_gpu = nullptr;
  unsigned long long* from_gpu = nullptr;  // Pinned, or the copy would block the host.
  cudaStream_t stream = nullptr;
  check(cudaMalloc(&on_gpu, sizeof *on_gpu), "allocating");
  check(cudaMallocHost(&from_gpu, sizeof *from_gpu), "allocating");
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "creating a stream");

  check(cudaMemsetAsync(on_gpu, 0, sizeof *on_gpu, stream), "clearing the total");
  add_up<<<1, 256, 0, stream>>>(count, on_gpu);
  check(cudaGetLastError(), "launching");
  check(cudaMemcpyAsync(from_gpu, on_gpu, sizeof *on_gpu, cudaMemcpyDeviceToHost, stream),
        "copying the total");
  fatkernel::Completion completion(fatkernel::Wait::poll);
  completion.record(stream);

  unsigned long long on_host = 0;
  for (unsigned i = 1; i <= count; ++i) on_host += i;

  if (!completion.wait_for(std::chrono::seconds(10))) {
    std::fprintf(stderr, "the GPU has not finished after 10 s\n");
    return 1;
  }
  std::printf("the host found %llu, and the GPU %llu\n", on_host, *from_gpu);
  cudaStreamDestroy(stream);
  cudaFreeHost(from_gpu);
  cudaFree(on_gpu);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
