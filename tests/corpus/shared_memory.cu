// Shared memory of every kind, and barriers. Blocks are 1-D unless a comment says otherwise.
#include <cuda_pipeline.h>

#include "common.cuh"

constexpr unsigned words_in_40_kib = 10240;

extern __shared__ unsigned dynamic_words[];

/// Fills all of `tile`, then folds in the words that other threads wrote.
__device__ inline unsigned fill_and_fold(unsigned* tile, unsigned words, unsigned seed) {
  for (unsigned k = threadIdx.x; k < words; k += blockDim.x) tile[k] = blend(seed, k);
  __syncthreads();
  unsigned folded = global_index();
  for (unsigned k = threadIdx.x; k < words; k += blockDim.x) {
    folded = blend(folded, tile[words - 1 - k]);
  }
  return folded;
}

__global__ void large_static(const unsigned* in, unsigned* out) {
  __shared__ unsigned tile[words_in_40_kib];
  out[global_index()] = fill_and_fold(tile, words_in_40_kib, in[global_index()]);
}

__global__ void large_static_halves(const unsigned* in, unsigned* out) {
  __shared__ unsigned low[words_in_40_kib / 2];
  __shared__ unsigned high[words_in_40_kib / 2];
  const unsigned first = fill_and_fold(low, words_in_40_kib / 2, in[global_index()]);
  const unsigned second = fill_and_fold(high, words_in_40_kib / 2, first);
  out[global_index()] = blend(second, low[second % (words_in_40_kib / 2)]);
}

/// Needs `words` words of dynamic shared memory.
__global__ void large_dynamic(const unsigned* in, unsigned* out, unsigned words) {
  out[global_index()] = fill_and_fold(dynamic_words, words, in[global_index()]);
}

/// Needs 8 dynamic bytes per thread, and 37 threads or more. The static part has an odd size.
__global__ void static_and_dynamic(const unsigned* in, unsigned* out) {
  __shared__ unsigned char marks[37];
  extern __shared__ unsigned long long dynamic_pairs[];
  const unsigned i = global_index();
  if (threadIdx.x < 37) marks[threadIdx.x] = in[i] + threadIdx.x;
  dynamic_pairs[threadIdx.x] = (1ULL << 32) * in[i] + i;
  __syncthreads();
  const unsigned long long pair = dynamic_pairs[blockDim.x - 1 - threadIdx.x];
  out[i] = blend(blend(pair >> 32, pair), marks[i % 37]);
}

/// The assembly keeps the compiler from assuming the answer.
__device__ inline unsigned misalignment(const void* pointer, unsigned alignment) {
  unsigned address = __cvta_generic_to_shared(pointer);
  asm volatile("" : "+r"(address));
  return address % alignment;
}

/// For blocks of 64 threads. `offsets` has two elements.
__global__ void over_aligned(const unsigned* in, unsigned* out, unsigned* offsets) {
  __shared__ unsigned char odd[3];
  __shared__ __align__(128) unsigned words[65];
  __shared__ __align__(512) uint4 vectors[64];
  const unsigned i = global_index();
  if (threadIdx.x < 3) odd[threadIdx.x] = in[i];
  words[threadIdx.x] = blend(in[i], i);
  vectors[threadIdx.x] = {in[i], i, in[i] * i, in[i] + i};
  __syncthreads();
  const uint4 vector = vectors[63 - threadIdx.x];
  out[i] = blend(vector.x ^ vector.y, vector.z - vector.w) + words[threadIdx.x ^ 1] + odd[i % 3];
  if (i == 0) {
    offsets[0] = misalignment(words, 128);
    offsets[1] = misalignment(vectors, 512);
  }
}

/// Needs 4 dynamic bytes per thread. Both names stand for the same memory.
__global__ void two_dynamic_names(const unsigned* in, unsigned* out) {
  extern __shared__ unsigned char dynamic_bytes[];
  const unsigned i = global_index();
  dynamic_words[threadIdx.x] = blend(in[i], i);
  __syncthreads();
  out[i] = blend(dynamic_bytes[4 * blockDim.x - 1 - threadIdx.x], dynamic_bytes[threadIdx.x]);
}

__shared__ unsigned mailbox[128];

__device__ __noinline__ unsigned read_mailbox(unsigned distance) {
  return mailbox[(threadIdx.x + distance) % blockDim.x];
}

/// For blocks of up to 128 threads.
__global__ void file_scope_shared(const unsigned* in, unsigned* out) {
  const unsigned i = global_index();
  mailbox[threadIdx.x] = blend(in[i], i);
  __syncthreads();
  out[i] = blend(read_mailbox(1), read_mailbox(40));
}

/// For blocks of up to 128 threads.
__global__ void file_scope_and_own(const unsigned* in, unsigned* out) {
  __shared__ unsigned own[128];
  const unsigned i = global_index();
  own[threadIdx.x] = in[i];
  mailbox[threadIdx.x] = blend(i, in[i]);
  __syncthreads();
  out[i] = blend(read_mailbox(7), own[blockDim.x - 1 - threadIdx.x]);
}

/// Uses as much dynamic shared memory as it is given. `size` has one element.
__global__ void dynamic_size(const unsigned* in, unsigned* out, unsigned* size) {
  __shared__ unsigned fixed[64];
  unsigned bytes = 0;
  asm("mov.u32 %0, %%dynamic_smem_size;" : "=r"(bytes));
  const unsigned i = global_index();
  out[i] = fill_and_fold(dynamic_words, bytes / 4, fill_and_fold(fixed, 64, in[i]));
  if (i == 0) *size = bytes;
}

/// For blocks of any shape. A thread that should not be there changes the votes.
__global__ void vote_at_barrier(const unsigned* in, unsigned* out) {
  const unsigned i = global_index();
  const unsigned present = __syncthreads_count(1);
  const unsigned odd = __syncthreads_count(in[i] % 2);
  const bool all_inside = __syncthreads_and(flat_thread() < block_threads());
  const bool any_seven = __syncthreads_or(in[i] % 100 == 7);
  out[i] = blend(blend(present, odd), 4 * i + (all_inside ? 2 : 0) + (any_seven ? 1 : 0));
}

/// For blocks of 128 threads. The first two warps swap words, then hand them to the other two in
/// global memory, since racecheck does not understand bar.arrive.
__global__ void named_barriers(const unsigned* in, unsigned* out) {
  __shared__ unsigned swapped[64];
  const unsigned i = global_index();
  if (threadIdx.x < 64) {
    swapped[threadIdx.x] = in[i];
    asm volatile("bar.sync 1, 64;" ::: "memory");
    const unsigned value = blend(swapped[63 - threadIdx.x], i);
    out[i] = value;
    __threadfence_block();
    asm volatile("bar.arrive 2, 128;" ::: "memory");
  } else {
    asm volatile("bar.sync 2, 128;" ::: "memory");
    out[i] = blend(out[(128 * blockIdx.x) + 127 - threadIdx.x], in[i]);
  }
}

/// For blocks of 32 x 8 threads, one for each 32 x 32 tile of `in`.
__global__ void transpose(const unsigned* in, unsigned* out, unsigned rows, unsigned columns) {
  __shared__ unsigned tile[32][33];
  const unsigned top = 32 * blockIdx.y;
  const unsigned left = 32 * blockIdx.x;
  for (unsigned y = threadIdx.y; y < 32; y += blockDim.y) {
    if (top + y < rows && left + threadIdx.x < columns) {
      tile[y][threadIdx.x] = in[(top + y) * columns + left + threadIdx.x];
    }
  }
  __syncthreads();
  for (unsigned x = threadIdx.y; x < 32; x += blockDim.y) {
    if (left + x < columns && top + threadIdx.x < rows) {
      out[(left + x) * rows + top + threadIdx.x] = tile[threadIdx.x][x];
    }
  }
}

/// For blocks of 128 threads. `in` is aligned to 16 bytes.
__global__ void copy_asynchronously(const unsigned* in, unsigned* out) {
  __shared__ __align__(16) unsigned tile[128];
  if (threadIdx.x < 32) {
    __pipeline_memcpy_async(&tile[4 * threadIdx.x], &in[128 * flat_block() + 4 * threadIdx.x], 16);
  }
  __pipeline_commit();
  __pipeline_wait_prior(0);
  __syncthreads();
  out[global_index()] = blend(tile[127 - threadIdx.x], global_index());
}
