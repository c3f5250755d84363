// Kernels whose addresses follow from their indices alone, and some that differ in just that.
#include <fatkernel/error.hpp>

#include "tests/api/kernels.hpp"

namespace fatkernel::test {

constexpr unsigned max_block_threads = 1024;

__device__ inline unsigned grid_index() { return (blockIdx.x * blockDim.x) + threadIdx.x; }

/// Only a block's first warp is delayed, so that the others would overtake it without a barrier.
__device__ inline Word lagged(Word word, unsigned delay) {
  const unsigned rounds = threadIdx.x < 32 ? delay : 0;
#pragma unroll 1
  for (unsigned round = 0; round < rounds; ++round) word = mixed(word + round);
  return mixed(word);
}

__global__ void shifted_kernel(const Word* in, Word* out, unsigned size, unsigned delay,
                               unsigned shift) {
  const unsigned i = grid_index();
  if (i >= size) return;
  const unsigned from = i + shift < size ? i + shift : i + shift - size;
  out[i] = lagged(out[i] + in[from], delay);
}

__global__ void permuted_kernel(const Word* in, Word* out, unsigned size, unsigned delay) {
  const unsigned i = grid_index();
  if (i < size) out[i] = lagged(in[i] + (3 * in[((5 * i) + 1) % size]) + out[i], delay);
}

__global__ void neighbours_kernel(const Word* in, Word* out, unsigned size, unsigned delay) {
  const unsigned i = grid_index();
  if (i >= size) return;
  const Word around = in[i > 0 ? i - 1 : i] + (3 * in[i + 1 < size ? i + 1 : i]);
  out[i] = lagged(out[i] + (5 * in[i]) + around, delay);
}

__global__ void tiles_kernel(const Word* in, Word* out, unsigned size, unsigned delay) {
  __shared__ Word tile[max_block_threads];
  const unsigned i = grid_index();
  tile[threadIdx.x] = lagged(i < size ? in[i] : 0, delay);
  __syncthreads();
  const Word opposite = tile[blockDim.x - 1 - threadIdx.x];
  __syncthreads();
  tile[threadIdx.x] = mixed(opposite + threadIdx.x);
  __syncthreads();
  if (i < size) out[i] = mixed(out[i] + tile[(threadIdx.x + 33) % blockDim.x]);
}

__global__ void exiting_kernel(const Word* in, Word* out, unsigned size, unsigned delay) {
  __shared__ Word tile[max_block_threads];
  const unsigned i = grid_index();
  if (i >= size) return;
  const unsigned remaining = min(blockDim.x, size - (blockIdx.x * blockDim.x));
  tile[threadIdx.x] = lagged(in[i], delay);
  __syncthreads();
  out[i] = mixed(out[i] + tile[remaining - 1 - threadIdx.x]);
}

__global__ void votes_kernel(const Word* in, Word* out, unsigned size, unsigned delay) {
  const unsigned i = grid_index();
  const Word word = lagged(i < size ? in[i] : 0, delay);
  const unsigned lanes = min(32U, blockDim.x - (threadIdx.x / 32 * 32));
  const Word in_warp = __ballot_sync(~0U >> (32 - lanes), (word & 1) != 0);
  const Word in_block = __syncthreads_count((word & 2) != 0);
  if (i < size) out[i] = mixed(out[i] + word + in_warp + (3 * in_block));
}

__global__ void region_kernel(const Word* in, Word* out, Region region, unsigned delay) {
  const unsigned x = grid_index();
  const unsigned y = (blockIdx.y * blockDim.y) + threadIdx.y;
  if (x >= region.width || y >= region.height) return;
  const unsigned i = ((region.top + y) * region.pitch) + region.left + x;
  const Word around =
      in[i - 1] + (3 * in[i + 1]) + (5 * in[i - region.pitch]) + (7 * in[i + region.pitch]);
  out[i] = lagged(out[i] + around, delay);
}

__global__ void scatter_kernel(const Word* places, Word* out, unsigned size) {
  const unsigned i = grid_index();
  if (i < size) out[places[i]] = mixed(out[places[i]] + i);
}

__global__ void accumulate_kernel(const Word* in, Word* sums, unsigned size) {
  const unsigned i = grid_index();
  if (i < size) atomicAdd(&sums[i], in[i]);
}

template <Signal signal>
__global__ void signal_kernel(Word* flag) {
  if constexpr (signal == Signal::atomic_add) atomicAdd(flag, 1U);
  if constexpr (signal == Signal::exchange) atomicExch(flag, 1U);
  if constexpr (signal == Signal::volatile_store) *static_cast<volatile Word*>(flag) = 1;
  if constexpr (signal == Signal::fence) {
    __threadfence();
    *flag = 1;
  }
}

namespace {

template <class Kernel, class... Rest>
void launch_fold(Kernel* kernel, const Launch& launch, const Word* in, Word* out, Rest... rest) {
  kernel<<<launch.blocks(), launch.threads, 0, launch.stream>>>(in, out, launch.size, launch.delay,
                                                                rest...);
  check(cudaGetLastError(), "launching a fold");
}

}  // namespace

void fold(const Launch& launch, const Word* in, Word* out) { fold_shifted(launch, in, out, 0); }

void fold_shifted(const Launch& launch, const Word* in, Word* out, unsigned shift) {
  launch_fold(shifted_kernel, launch, in, out, shift);
}

void fold_permuted(const Launch& launch, const Word* in, Word* out) {
  launch_fold(permuted_kernel, launch, in, out);
}

void fold_neighbours(const Launch& launch, const Word* in, Word* out) {
  launch_fold(neighbours_kernel, launch, in, out);
}

void fold_tiles(const Launch& launch, const Word* in, Word* out) {
  launch_fold(tiles_kernel, launch, in, out);
}

void fold_tiles_or_exit(const Launch& launch, const Word* in, Word* out) {
  launch_fold(exiting_kernel, launch, in, out);
}

void fold_votes(const Launch& launch, const Word* in, Word* out) {
  launch_fold(votes_kernel, launch, in, out);
}

void fold_region(const Launch& launch, const Region& region, const Word* in, Word* out) {
  const dim3 block(8, launch.threads / 8);
  const dim3 grid((region.width + block.x - 1) / block.x, (region.height + block.y - 1) / block.y);
  region_kernel<<<grid, block, 0, launch.stream>>>(in, out, region, launch.delay);
  check(cudaGetLastError(), "launching fold_region");
}

void scatter(const Launch& launch, const Word* places, Word* out) {
  scatter_kernel<<<launch.blocks(), launch.threads, 0, launch.stream>>>(places, out, launch.size);
  check(cudaGetLastError(), "launching scatter");
}

void accumulate(const Launch& launch, const Word* in, Word* sums) {
  accumulate_kernel<<<launch.blocks(), launch.threads, 0, launch.stream>>>(in, sums, launch.size);
  check(cudaGetLastError(), "launching accumulate");
}

void send_signal(cudaStream_t stream, Signal signal, Word* flag) {
  auto* kernel = signal_kernel<Signal::atomic_add>;
  if (signal == Signal::exchange) kernel = signal_kernel<Signal::exchange>;
  if (signal == Signal::volatile_store) kernel = signal_kernel<Signal::volatile_store>;
  if (signal == Signal::fence) kernel = signal_kernel<Signal::fence>;
  kernel<<<1, 1, 0, stream>>>(flag);
  check(cudaGetLastError(), "launching a signal");
}

}  // namespace fatkernel::test
