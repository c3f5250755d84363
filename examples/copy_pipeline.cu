// Uploads, kernels and downloads that overlap, in plain CUDA. It is the form that wins the CT study
// in docs/streams.md: pinned memory, a stream for each stage, and one copy for a batch of views.
//
//   nvcc -std=c++20 -Iinclude examples/copy_pipeline.cu -o /tmp/copy_pipeline
#include <algorithm>
#include <cstddef>
#include <cstdio>
#include <exception>

#include <fatkernel/error.hpp>

using fatkernel::check;

__global__ void twice(const float* in, float* out, std::size_t size) {
  const std::size_t i = (std::size_t{blockIdx.x} * blockDim.x) + threadIdx.x;
  if (i < size) out[i] = 2 * in[i];
}

/// Later work on `next` waits for what is on `previous` now. The event is free again at once.
void hand_over(cudaStream_t previous, cudaStream_t next, cudaEvent_t event) {
  check(cudaEventRecord(event, previous), "recording an event");
  check(cudaStreamWaitEvent(next, event), "ordering two streams");
}

int main() try {
  constexpr std::size_t view = std::size_t{688} * 384;
  constexpr std::size_t total = 50 * view;
  constexpr std::size_t batch = 8 * view;

  float* host = nullptr;  // Pinned, or each copy would hold the host until it had ended.
  float* device = nullptr;
  check(cudaMallocHost(&host, total * sizeof(float)), "allocating");
  check(cudaMalloc(&device, total * sizeof(float)), "allocating");
  for (std::size_t i = 0; i < total; ++i) host[i] = static_cast<float>(i);

  cudaStream_t streams[3] = {};
  for (cudaStream_t& stream : streams) {
    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "creating a stream");
  }
  const auto [uploads, kernels, downloads] = streams;
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "creating an event");

  for (std::size_t first = 0; first < total; first += batch) {
    const std::size_t size = std::min(batch, total - first);
    const std::size_t bytes = size * sizeof(float);
    check(cudaMemcpyAsync(device + first, host + first, bytes, cudaMemcpyDefault, uploads),
          "uploading");
    hand_over(uploads, kernels, event);
    twice<<<(size + 255) / 256, 256, 0, kernels>>>(device + first, device + first, size);
    check(cudaGetLastError(), "launching");
    hand_over(kernels, downloads, event);
    check(cudaMemcpyAsync(host + first, device + first, bytes, cudaMemcpyDefault, downloads),
          "downloading");
  }
  check(cudaStreamSynchronize(downloads), "waiting");

  std::size_t right = 0;
  for (std::size_t i = 0; i < total; ++i) right += host[i] == 2 * static_cast<float>(i) ? 1 : 0;
  std::printf("%zu of %zu values came back doubled\n", right, total);
  cudaEventDestroy(event);
  for (cudaStream_t stream : streams) cudaStreamDestroy(stream);
  cudaFree(device);
  cudaFreeHost(host);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
