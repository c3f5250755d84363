// The idea of a fat kernel, by hand and with no library: the first blocks do one job and the rest
// do another. two_kernels.cu shows what the library adds.
//
//   nvcc -std=c++20 examples/plain_ladder.cu -o /tmp/plain_ladder
#include <cstdio>

constexpr unsigned threads = 256;

__device__ void squares(unsigned block, unsigned* out) {
  const unsigned i = (block * threads) + threadIdx.x;
  out[i] = i * i;
}

__device__ void evens(unsigned block, unsigned* out) {
  const unsigned i = (block * threads) + threadIdx.x;
  out[i] = 2 * i;
}

// A block takes one branch as a whole, so nothing diverges. Each job counts its blocks from 0.
__global__ void both(unsigned square_blocks, unsigned* square_out, unsigned* even_out) {
  if (blockIdx.x < square_blocks) {
    squares(blockIdx.x, square_out);
  } else {
    evens(blockIdx.x - square_blocks, even_out);
  }
}

int main() {
  constexpr unsigned square_blocks = 3;
  constexpr unsigned even_blocks = 5;
  unsigned* out = nullptr;
  cudaError_t status = cudaMallocHost(&out, sizeof *out * threads * (square_blocks + even_blocks));
  unsigned* even_out = nullptr;
  if (status == cudaSuccess) {
    even_out = out + (size_t{threads} * square_blocks);
    both<<<square_blocks + even_blocks, threads>>>(square_blocks, out, even_out);
    status = cudaGetLastError();
  }
  if (status == cudaSuccess) status = cudaDeviceSynchronize();
  if (status != cudaSuccess) {
    std::fprintf(stderr, "%s\n", cudaGetErrorString(status));
    return 1;
  }
  std::printf("700 squared is %u, and twice 1200 is %u\n", out[700], even_out[1200]);
  cudaFreeHost(out);
}
