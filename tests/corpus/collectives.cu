// Warp intrinsics, atomics and cooperative groups. Blocks hold whole warps.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>

#include "common.cuh"

namespace cg = cooperative_groups;

template <class Number>
__device__ Number warp_sum(Number value) {
  for (int distance = 16; distance > 0; distance /= 2) {
    value += __shfl_xor_sync(full_mask, value, distance);
  }
  return value;
}

__global__ void shuffle(const unsigned* in, unsigned* out) {
  const unsigned i = global_index();
  unsigned value = blend(in[i], i);
  value = blend(value, __shfl_up_sync(full_mask, value, 3));
  value = blend(value, __shfl_down_sync(full_mask, value, 5, 16));
  value = blend(value, __shfl_sync(full_mask, value, in[i] % 32));
  out[i] = blend(value, warp_sum(value));
}

__global__ void ballot(const unsigned* in, unsigned* out) {
  const unsigned i = global_index();
  unsigned lane = 0;
  asm("mov.u32 %0, %%laneid;" : "=r"(lane));
  const unsigned odd = __ballot_sync(full_mask, in[i] % 2);
  const unsigned any = __any_sync(full_mask, in[i] % 50 == 0);
  const unsigned all = __all_sync(full_mask, in[i] % 50 != 1);
  out[i] = blend(blend(odd, lane), 4 * i + 2 * any + all);
}

__global__ void match(const unsigned* in, unsigned* out) {
  const unsigned i = global_index();
  int same = 0;
  const unsigned peers = __match_any_sync(full_mask, in[i] % 5);
  const unsigned everyone = __match_all_sync(full_mask, i / 48, &same);
  out[i] = blend(blend(peers, everyone), 2 * i + same);
}

__global__ void reduce_in_warp(const unsigned* in, unsigned* out) {
  const unsigned i = global_index();
#if __CUDA_ARCH__ >= 800
  out[i] = blend(__reduce_add_sync(full_mask, in[i]), i);
#else
  out[i] = blend(warp_sum(in[i]), i);
#endif
}

/// Adds to 16 bins.
__global__ void histogram(const unsigned* in, unsigned* bins) {
  __shared__ unsigned counts[16];
  if (flat_thread() < 16) counts[flat_thread()] = 0;
  __syncthreads();
  atomicAdd(&counts[in[global_index()] % 16], 1);
  __syncthreads();
  if (flat_thread() < 16) atomicAdd(&bins[flat_thread()], counts[flat_thread()]);
}

/// `extremes` holds the least and the greatest value, and `total` has one element.
__global__ void global_atomics(const int* in, int* extremes, unsigned long long* total) {
  const int value = in[global_index()];
  atomicMin(&extremes[0], -value);
  atomicMax(&extremes[1], value);
  atomicAdd(total, (1ULL << 32) + value);
}

/// Multiplies into 8 products. The factors are odd, so none becomes 0, and their order is free.
__global__ void compare_and_swap(const unsigned* in, unsigned* products) {
  const unsigned i = global_index();
  const unsigned factor = blend(in[i], i) | 1;
  unsigned seen = 1;
  unsigned assumed = 0;
  do {
    assumed = seen;
    seen = atomicCAS(&products[i % 8], assumed, assumed * factor);
  } while (seen != assumed);
}

/// The order of the additions varies, so `total` needs a tolerance.
__global__ void sum_of_squares(const float* in, float* total) {
  const float sum = warp_sum(in[global_index()] * in[global_index()]);
  if (flat_thread() % 32 == 0) atomicAdd(total, sum);
}

/// For up to 32 blocks, 1-D. `partials` has an element per block. `finished` starts and ends at 0.
__global__ void last_block_sums(const unsigned* in, unsigned* partials, unsigned* finished,
                                unsigned* total) {
  __shared__ unsigned block_sum;
  __shared__ bool is_last;
  if (threadIdx.x == 0) block_sum = 0;
  __syncthreads();
  atomicAdd(&block_sum, in[global_index()]);
  __syncthreads();
  if (threadIdx.x == 0) {
    partials[blockIdx.x] = block_sum;
    __threadfence();
    is_last = atomicInc(finished, gridDim.x - 1) == gridDim.x - 1;
  }
  __syncthreads();
  if (!is_last || threadIdx.x >= 32) return;
  __threadfence();
  const volatile unsigned* published = partials;
  const unsigned sum = warp_sum(threadIdx.x < gridDim.x ? published[threadIdx.x] : 0);
  if (threadIdx.x == 0) *total = sum;
}

/// For blocks of any shape, of up to 256 threads.
__global__ void block_group(const unsigned* in, unsigned* out) {
  __shared__ unsigned slots[256];
  const cg::thread_block block = cg::this_thread_block();
  const unsigned i = global_index();
  slots[block.thread_rank()] = blend(in[i], block.thread_index().y);
  block.sync();
  out[i] = blend(slots[block.num_threads() - 1 - block.thread_rank()], block.group_index().y);
}

template <unsigned size>
__global__ void tile_group(const unsigned* in, unsigned* out) {
  const auto tile = cg::tiled_partition<size>(cg::this_thread_block());
  const unsigned i = global_index();
  const unsigned sum = cg::reduce(tile, in[i], cg::plus<unsigned>());
  const unsigned place = blend(tile.meta_group_rank(), tile.meta_group_size()) + tile.thread_rank();
  out[i] = blend(blend(sum, tile.shfl(in[i], size - 1)), place);
}

template __global__ void tile_group<16>(const unsigned*, unsigned*);
template __global__ void tile_group<32>(const unsigned*, unsigned*);

/// Counts the multiples of 3. Which threads coalesce may vary, but the count does not.
__global__ void coalesced_count(const unsigned* in, unsigned* count) {
  if (in[global_index()] % 3 != 0) return;
  const cg::coalesced_group active = cg::coalesced_threads();
  if (active.thread_rank() == 0) atomicAdd(count, active.num_threads());
}
