// For bodies that give each output element a warp, which keeps a small reduction free of barriers.
#pragma once

#include <cstddef>

#include <fatkernel/body.cuh>

#include "kernels/workloads/common.cuh"

namespace fatkernel::workloads {

inline constexpr int warp_lanes = 32;
inline constexpr int block_warps = block_threads / warp_lanes;

/// The number of this thread's warp within its task.
__device__ inline int task_warp(const Context& context) {
  return static_cast<int>((context.block_idx.x * block_warps) +
                          (context.thread_idx.x / warp_lanes));
}

/// The sum of `left(i) * right(i)` for i below `count`, in every lane. The whole warp must call it.
/// A lane fetches `batch` pairs before it uses one, so that their latencies overlap.
template <int batch, class Left, class Right>
__device__ __forceinline__ float warp_dot(const Context& context, int count, Left left,
                                          Right right) {
  float sum = 0;
#pragma unroll 1
  for (int first = static_cast<int>(context.thread_idx.x % warp_lanes); first < count;
       first += batch * warp_lanes) {
    float lefts[batch];
    float rights[batch];
#pragma unroll
    for (int i = 0; i < batch; ++i) {
      const int at = first + (i * warp_lanes);
      lefts[i] = at < count ? left(at) : 0;
      rights[i] = at < count ? right(at) : 0;
    }
#pragma unroll
    for (int i = 0; i < batch; ++i) sum = fmaf(lefts[i], rights[i], sum);
  }
#pragma unroll
  for (int distance = warp_lanes / 2; distance > 0; distance /= 2) {
    sum = __fadd_rn(sum, __shfl_xor_sync(~0U, sum, distance));
  }
  return sum;
}

/// The most roundings that a term of warp_dot passes through: its lane's, and five shuffles'.
inline double warp_dot_roundings(std::size_t count) {
  return static_cast<double>(ceil_div(count, warp_lanes) + 5);
}

}  // namespace fatkernel::workloads
