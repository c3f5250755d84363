// The program that record_bench.py records. `record-launches OUTSIDE INSIDE MIB` makes OUTSIDE
// launches that do next to nothing, then INSIDE that together write MIB of memory, in the NVTX
// range "stretch", and then OUTSIDE again. It prints the seconds of the three, and a digest of its
// output.
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <vector>

#include <nvtx3/nvToolsExt.h>

namespace {

__global__ void count(unsigned* counter) { ++*counter; }

__global__ void scramble(float* values, std::size_t size, unsigned seed) {
  const std::size_t i = (std::size_t{blockIdx.x} * blockDim.x) + threadIdx.x;
  if (i < size) values[i] += static_cast<float>((i * 2'654'435'761U + seed) % 1'000'003);
}

template <class Work>
void print_seconds(Work work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  if (cudaDeviceSynchronize() != cudaSuccess) std::exit(1);
  std::printf("%f ",
              std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
}

}  // namespace

int main(int words, char** word) {
  if (words != 4) return 2;
  const std::size_t outside = std::strtoul(word[1], nullptr, 10);
  const std::size_t inside = std::strtoul(word[2], nullptr, 10);
  const std::size_t size = (std::strtoul(word[3], nullptr, 10) << 20) / sizeof(float) / inside;
  unsigned* counter = nullptr;
  std::vector<float*> arrays(inside);
  if (cudaMalloc(&counter, sizeof *counter) != cudaSuccess) return 3;
  for (float*& array : arrays) {
    if (cudaMalloc(&array, size * sizeof(float)) != cudaSuccess) return 1;
    cudaMemset(array, 0, size * sizeof(float));
  }
  const auto count_up = [&] {
    for (std::size_t i = 0; i < outside; ++i) count<<<1, 1>>>(counter);
  };
  count<<<1, 1>>>(counter);
  print_seconds(count_up);
  print_seconds([&] {
    nvtxRangePushA("stretch");
    for (unsigned seed = 0; float* array : arrays)
      scramble<<<(size / 256) + 1, 256>>>(array, size, seed++);
    nvtxRangePop();
  });
  print_seconds(count_up);
  std::vector<float> last(size);
  cudaMemcpy(last.data(), arrays.back(), size * sizeof(float), cudaMemcpyDefault);
  std::printf("%.0f\n", std::accumulate(last.begin(), last.end(), 0.0));
}
