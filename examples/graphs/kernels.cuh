// The programs' kernels: plain CUDA that knows nothing of fatkernel. Matrices are row-major.
#pragma once

namespace examples {

constexpr int block_threads = 256;
constexpr unsigned whole_warp = 0xffffffff;

__device__ inline int thread_in_grid() { return (blockIdx.x * blockDim.x) + threadIdx.x; }

__device__ inline float warp_sum(float value) {
  for (int step = 16; step > 0; step /= 2) value += __shfl_xor_sync(whole_warp, value, step);
  return value;
}

/// y += a * x, over `quads` groups of four. A thread for each group.
__global__ void saxpy(int quads, float a, const float* x, float* y);

/// One step of diffusion on a square. A thread for each cell, in blocks of any 2-D shape.
__global__ void diffuse(int side, const float* __restrict__ from, float* __restrict__ to);

/// Of a square whose side is a multiple of 32. A block of 32 by 8 threads for each 32 by 32 tile.
__global__ void transpose(int side, const float* from, float* to);

/// Each block of `block_threads` writes the sum of its share of the values.
__global__ void partial_sums(int count, const float* values, float* sums);

/// A warp for each row.
__global__ void softmax_rows(int rows, int columns, const float* from, float* to);

/// Scales each row to a root mean square of one. A warp for each row.
__global__ void normalize_rows(int rows, int columns, const float* from, float* to);

constexpr int histogram_bins = 256;
/// Adds to `counts` how often each top byte occurs. Blocks have a thread for each bin.
__global__ void histogram(int count, const unsigned* values, unsigned* counts);

constexpr int matmul_tile = 16;
/// c = a b, where a has `depth` columns and b has `columns`. All sizes are multiples of the tile.
/// A square block for each tile of c.
__global__ void matmul(int columns, int depth, const float* __restrict__ a,
                       const float* __restrict__ b, float* __restrict__ c);

struct Heads {
  static constexpr int count = 8;
  static constexpr int width = 32;
  const float* outputs[count];
};
/// Lays the heads' rows side by side, adds `residual`, and adds to `active` how many of the sums
/// are positive. A block for each row, and a thread for each column.
__global__ void gather_heads(Heads heads, const float* residual, float* gathered, unsigned* active);

}  // namespace examples
