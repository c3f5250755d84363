#include "kernels.cuh"

namespace examples {
namespace {

__device__ float warp_max(float value) {
  for (int step = 16; step > 0; step /= 2) {
    value = fmaxf(value, __shfl_xor_sync(whole_warp, value, step));
  }
  return value;
}

}  // namespace

__global__ void saxpy(int quads, float a, const float* x, float* y) {
  const int i = thread_in_grid();
  if (i >= quads) return;
  const float4 add = reinterpret_cast<const float4*>(x)[i];
  const float4 old = reinterpret_cast<const float4*>(y)[i];
  reinterpret_cast<float4*>(y)[i] = make_float4(old.x + (a * add.x), old.y + (a * add.y),
                                                old.z + (a * add.z), old.w + (a * add.w));
}

__global__ void diffuse(int side, const float* __restrict__ from, float* __restrict__ to) {
  const int x = (blockIdx.x * blockDim.x) + threadIdx.x;
  const int y = (blockIdx.y * blockDim.y) + threadIdx.y;
  if (x >= side || y >= side) return;
  const int i = (y * side) + x;
  const float around = from[x > 0 ? i - 1 : i] + from[x < side - 1 ? i + 1 : i] +
                       from[y > 0 ? i - side : i] + from[y < side - 1 ? i + side : i];
  to[i] = (0.6F * from[i]) + (0.1F * around);
}

__global__ void transpose(int side, const float* from, float* to) {
  __shared__ float tile[32][33];  // The spare column avoids bank conflicts.
  const int left = blockIdx.x * 32;
  const int top = blockIdx.y * 32;
  for (int step = 0; step < 32; step += 8) {
    const int row = threadIdx.y + step;
    tile[row][threadIdx.x] = from[((top + row) * side) + left + threadIdx.x];
  }
  __syncthreads();
  for (int step = 0; step < 32; step += 8) {
    const int row = threadIdx.y + step;
    to[((left + row) * side) + top + threadIdx.x] = tile[threadIdx.x][row];
  }
}

__global__ void partial_sums(int count, const float* values, float* sums) {
  constexpr int warps = block_threads / 32;
  __shared__ float of_warp[warps];
  float sum = 0;
  for (int i = thread_in_grid(); i < count; i += gridDim.x * blockDim.x) sum += values[i];
  sum = warp_sum(sum);
  if (threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32] = sum;
  __syncthreads();
  if (threadIdx.x != 0) return;
  for (int warp = 1; warp < warps; ++warp) sum += of_warp[warp];
  sums[blockIdx.x] = sum;
}

__global__ void softmax_rows(int rows, int columns, const float* from, float* to) {
  const int row = thread_in_grid() / 32;
  if (row >= rows) return;
  const int first = (row * columns) + (threadIdx.x % 32);
  const int end = (row + 1) * columns;
  float most = -INFINITY;
  for (int i = first; i < end; i += 32) most = fmaxf(most, from[i]);
  most = warp_max(most);
  float sum = 0;
  for (int i = first; i < end; i += 32) sum += expf(from[i] - most);
  const float scale = 1 / warp_sum(sum);
  for (int i = first; i < end; i += 32) to[i] = scale * expf(from[i] - most);
}

__global__ void normalize_rows(int rows, int columns, const float* from, float* to) {
  const int row = thread_in_grid() / 32;
  if (row >= rows) return;
  const int first = (row * columns) + (threadIdx.x % 32);
  const int end = (row + 1) * columns;
  float squares = 0;
  for (int i = first; i < end; i += 32) squares += from[i] * from[i];
  const float scale = rsqrtf((warp_sum(squares) / columns) + 1e-6F);
  for (int i = first; i < end; i += 32) to[i] = scale * from[i];
}

__global__ void histogram(int count, const unsigned* values, unsigned* counts) {
  __shared__ unsigned of_block[histogram_bins];
  of_block[threadIdx.x] = 0;
  __syncthreads();
  for (int i = thread_in_grid(); i < count; i += gridDim.x * blockDim.x) {
    atomicAdd(&of_block[values[i] >> 24], 1U);
  }
  __syncthreads();
  atomicAdd(&counts[threadIdx.x], of_block[threadIdx.x]);
}

__global__ void matmul(int columns, int depth, const float* __restrict__ a,
                       const float* __restrict__ b, float* __restrict__ c) {
  __shared__ float a_tile[matmul_tile][matmul_tile];
  __shared__ float b_tile[matmul_tile][matmul_tile];
  const int row = (blockIdx.y * matmul_tile) + threadIdx.y;
  const int column = (blockIdx.x * matmul_tile) + threadIdx.x;
  float sum = 0;
  for (int start = 0; start < depth; start += matmul_tile) {
    a_tile[threadIdx.y][threadIdx.x] = a[(row * depth) + start + threadIdx.x];
    b_tile[threadIdx.y][threadIdx.x] = b[((start + threadIdx.y) * columns) + column];
    __syncthreads();
    for (int k = 0; k < matmul_tile; ++k) sum += a_tile[threadIdx.y][k] * b_tile[k][threadIdx.x];
    __syncthreads();
  }
  c[(row * columns) + column] = sum;
}

__global__ void gather_heads(Heads heads, const float* residual, float* gathered,
                             unsigned* active) {
  const float* const head = heads.outputs[threadIdx.x / Heads::width];
  const int i = thread_in_grid();
  const float sum = residual[i] + head[(blockIdx.x * Heads::width) + (threadIdx.x % Heads::width)];
  gathered[i] = sum;
  const unsigned positive = __popc(__ballot_sync(whole_warp, sum > 0));
  if (threadIdx.x % 32 == 0) atomicAdd(active, positive);
}

}  // namespace examples
