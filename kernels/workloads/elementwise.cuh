#pragma once

#include <cstddef>

#include <fatkernel/body.cuh>

#include "kernels/workloads/common.cuh"

namespace fatkernel::workloads {

/// One block's share of `out[i] = operation(a[i], b[i])`, which is `block_elements` of them. `out`
/// may be `a` or `b`. A ragged last block, or unaligned data, takes the scalar loop.
template <unsigned block_elements, class Operation>
__device__ __forceinline__ void map_elements(const Context& context, const float* a, const float* b,
                                             float* out, std::size_t size, Operation operation) {
  constexpr unsigned loads = block_elements / (4 * block_threads);
  assume_global(a, b, out);
  const std::size_t first = std::size_t{context.block_idx.x} * block_elements;
  const unsigned thread = context.thread_idx.x;
  if (first + block_elements <= size && float4_aligned(a, b, out)) {
    // All loads are issued before the first store, so that their latencies overlap.
    float4 left[loads];
    float4 right[loads];
#pragma unroll
    for (unsigned i = 0; i < loads; ++i) {
      left[i] = reinterpret_cast<const float4*>(a + first)[(i * block_threads) + thread];
      right[i] = reinterpret_cast<const float4*>(b + first)[(i * block_threads) + thread];
    }
#pragma unroll
    for (unsigned i = 0; i < loads; ++i) {
      reinterpret_cast<float4*>(out + first)[(i * block_threads) + thread] = {
          operation(left[i].x, right[i].x), operation(left[i].y, right[i].y),
          operation(left[i].z, right[i].z), operation(left[i].w, right[i].w)};
    }
    return;
  }
#pragma unroll 1
  for (unsigned i = thread; i < block_elements && first + i < size; i += block_threads) {
    out[first + i] = operation(a[first + i], b[first + i]);
  }
}

}  // namespace fatkernel::workloads
