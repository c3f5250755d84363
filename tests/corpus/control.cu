// Built-in indices, control flow, calls, inline assembly, local arrays and launch bounds.
#include <cassert>
#include <cstdio>

#include "common.cuh"

/// `indices` has twelve elements per thread.
__global__ void record_indices(unsigned* visits, unsigned* indices) {
  const unsigned i = global_index();
  atomicAdd(&visits[i], 1);
  const unsigned values[12] = {threadIdx.x, threadIdx.y, threadIdx.z, blockDim.x,
                               blockDim.y,  blockDim.z,  blockIdx.x,  blockIdx.y,
                               blockIdx.z,  gridDim.x,   gridDim.y,   gridDim.z};
  for (unsigned k = 0; k < 12; ++k) indices[12 * i + k] = values[k];
}

/// Any 1-D launch covers all `size` elements.
__global__ void grid_stride(const unsigned* in, unsigned* out, unsigned size) {
  for (unsigned i = blockIdx.x * blockDim.x + threadIdx.x; i < size; i += gridDim.x * blockDim.x) {
    out[i] = blend(in[i], blend(blockIdx.x, threadIdx.x));
  }
}

/// A block handles 40 elements, however many more threads it has.
__global__ void leave_before_barrier(const unsigned* in, unsigned* out) {
  __shared__ unsigned tile[40];
  if (threadIdx.x >= 40) return;
  const unsigned i = blockIdx.x * 40 + threadIdx.x;
  tile[threadIdx.x] = in[i];
  __syncthreads();
  out[i] = blend(tile[39 - threadIdx.x], i);
}

/// `size` and the block's size are even, so no thread reads from one that has left.
__global__ void leave_before_shuffle(const unsigned* in, unsigned* out, unsigned size) {
  const unsigned i = global_index();
  if (i >= size) return;
  out[i] = blend(__shfl_xor_sync(full_mask, in[i], 1), i);
}

__device__ __noinline__ unsigned with_thread(unsigned value) {
  return blend(blend(value, threadIdx.x + 64 * threadIdx.y), threadIdx.z + 64 * blockDim.y);
}

__device__ __noinline__ unsigned with_block(unsigned value) {
  return with_thread(blend(value, blockIdx.x + 64 * blockIdx.y)) + blockIdx.z * gridDim.y;
}

/// It reads no index itself, but its callees do.
__device__ __noinline__ unsigned with_both(unsigned value) {
  return blend(with_block(value), with_thread(value));
}

__global__ void nested_calls(const unsigned* in, unsigned* out) {
  out[global_index()] = with_both(in[global_index()]);
}

__global__ void same_callee(const unsigned* in, unsigned* out) {
  out[global_index()] = 3 * with_thread(in[global_index()]);
}

__device__ __noinline__ unsigned pass_left(unsigned* slots, unsigned value) {
  slots[threadIdx.x] = value;
  __syncthreads();
  const unsigned received = slots[(threadIdx.x + 1) % blockDim.x];
  __syncthreads();
  return received;
}

/// For 1-D blocks of up to 256 threads.
__global__ void barrier_in_callee(const unsigned* in, unsigned* out) {
  __shared__ unsigned slots[256];
  const unsigned i = global_index();
  out[i] = pass_left(slots, blend(pass_left(slots, in[i]), i));
}

__global__ void choose_case(const unsigned* in, unsigned* out) {
  const unsigned i = global_index();
  const unsigned value = in[i];
  switch (value % 12) {
    case 0:
      out[i] = value + i;
      break;
    case 1:
      out[i] = value * i;
      break;
    case 2:
      out[i] = __brev(value ^ i);
      break;
    case 3:
      out[i] = __popc(value + i);
      break;
    case 4:
      out[i] = i / (value | 1);
      break;
    case 5:
      out[i] = __umulhi(~value, i);
      break;
    case 6:
      out[i] = __clz(i) + value;
      break;
    case 7:
      out[i] = i << (value % 16);
      break;
    case 8:
      out[i] = i % (value | 1);
      break;
    case 9:
      out[i] = __byte_perm(value, i, 0x5140);
      break;
    case 10:
      out[i] = value - i;
      return;
    default:
      out[i] = blend(value, i);
  }
  out[i] ^= blockIdx.x;
}

/// The sum of 1 to `count`, which is at least 1.
__device__ __forceinline__ unsigned triangle(unsigned count) {
  unsigned sum = 0;
  asm("{\n"
      "  .reg .pred more;\n"
      "  .reg .u32 left;\n"
      "  mov.u32 left, %1;\n"
      "again:\n"
      "  add.u32 %0, %0, left;\n"
      "  { .reg .u32 next; sub.u32 next, left, 1; mov.u32 left, next; }\n"
      "  setp.ne.u32 more, left, 0;\n"
      "  @more bra again;\n"
      "}"
      : "+r"(sum)
      : "r"(count));
  return sum;
}

__global__ void assembly_labels(const unsigned* in, unsigned* out) {
  const unsigned i = global_index();
  out[i] = blend(triangle(in[i] % 16 + 1), triangle(i % 7 + 1));
}

/// `out` has twelve elements per thread.
__global__ void assembly_indices(unsigned* out) {
  unsigned* own = out + 12 * global_index();
  asm("mov.v4.u32 {%0, %1, %2, %3}, %%tid;"
      : "=r"(own[0]), "=r"(own[1]), "=r"(own[2]), "=r"(own[3]));
  asm("mov.v4.u32 {%0, %1, %2, %3}, %%ctaid;"
      : "=r"(own[4]), "=r"(own[5]), "=r"(own[6]), "=r"(own[7]));
  unsigned short thread_y = 0;
  unsigned short block_x = 0;
  unsigned long long block_y = 0;
  asm("mov.u16 %0, %%tid.y;" : "=h"(thread_y));
  asm("mov.u16 %0, %%ctaid.x;" : "=h"(block_x));
  asm("cvt.u64.u32 %0, %%ctaid.y;" : "=l"(block_y));
  asm("cvt.u32.u16 %0, %%tid.x;" : "=r"(own[8]));
  own[9] = thread_y;
  own[10] = block_x;
  own[11] = block_y;
}

__global__ void print_above(const unsigned* in, unsigned* out, unsigned limit) {
  const unsigned i = global_index();
  if (in[i] > limit) printf("in[%u] = %u is %.1f times the limit\n", i, in[i], 1.0 * in[i] / limit);
  out[i] = blend(in[i], limit + i);
}

__global__ void assert_below(const unsigned* in, unsigned* out, unsigned limit) {
  const unsigned i = global_index();
  assert(in[i] < limit);
  out[i] = blend(limit - in[i], i);
}

__global__ void local_counts(const unsigned* in, unsigned* out, unsigned rounds) {
  const unsigned i = global_index();
  unsigned counts[64] = {};
  unsigned state = in[i];
  for (unsigned round = 0; round < rounds; ++round) {
    state = blend(state, i);
    counts[state % 64] += state;
  }
  out[i] = blend(counts[state % 64], counts[i % 64]);
}

__global__ void local_swaps(const unsigned* in, unsigned* out, unsigned rounds) {
  const unsigned i = global_index();
  unsigned long long cards[24];
  for (unsigned k = 0; k < 24; ++k) cards[k] = (1ULL << 32) * k + i;
  unsigned state = in[i];
  for (unsigned round = 0; round < rounds; ++round) {
    state = blend(state, round);
    const unsigned long long held = cards[state % 24];
    cards[state % 24] = cards[round % 24];
    cards[round % 24] = held + state;
  }
  out[i] = blend(cards[i % 24] >> 32, cards[state % 24]);
}

__global__ void __launch_bounds__(128) bounded_threads(const unsigned* in, unsigned* out) {
  out[global_index()] = blend(in[global_index()], flat_thread()) + flat_block();
}

__global__ void __launch_bounds__(256, 4) bounded_blocks(const unsigned* in, unsigned* out) {
  out[global_index()] = blend(flat_block(), in[global_index()]) ^ flat_thread();
}

__global__ void __maxnreg__(32) bounded_registers(const unsigned* in, unsigned* out) {
  out[global_index()] = blend(flat_thread(), flat_block()) - in[global_index()];
}

__global__ void dependency_control(const unsigned* in, unsigned* out) {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
  out[global_index()] = blend(in[global_index()], flat_block());
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}
