#pragma once

#include <cmath>
#include <cstddef>

#include <fatkernel/body.cuh>

#include "kernels/workloads/common.cuh"
#include "kernels/workloads/reference.hpp"

namespace fatkernel::workloads {

/// *total += a . b. Blocks add their parts atomically, so the last bits depend on their order.
struct Dot {
  static constexpr const char* name = "dot";
  static constexpr unsigned block_elements = 4096;
  static constexpr int max_registers = 48;
  static constexpr unsigned warp_threads = 32;

  struct Shared {
    float warp_sums[block_threads / warp_threads];
  };

  const float* a;
  const float* b;
  float* total;
  std::size_t size;

  __device__ void operator()(const Context& context, Shared& shared) const {
    assume_global(a, b, total);
    const unsigned thread = context.thread_idx.x;
    const std::size_t first = (std::size_t{context.block_idx.x} * block_elements) + thread;
    float sum = 0;
#pragma unroll
    for (unsigned i = 0; i < block_elements; i += block_threads) {
      if (first + i < size) sum = fmaf(a[first + i], b[first + i], sum);
    }
    for (unsigned distance = warp_threads / 2; distance > 0; distance /= 2) {
      sum += __shfl_down_sync(~0U, sum, distance);
    }
    if (thread % warp_threads == 0) shared.warp_sums[thread / warp_threads] = sum;
    __syncthreads();
    if (thread != 0) return;
    float block_sum = 0;
    for (const float warp_sum : shared.warp_sums) block_sum += warp_sum;
    atomicAdd(total, block_sum);
  }

  /// `a(i)` and `b(i)` read the vectors. A term passes through at most 29 roundings in its block
  /// and one more per block, which bounds the error more tightly than for a sum taken in order.
  template <class A, class B>
  static Reference reference(A a, B b, double total, std::size_t size) {
    double squares = total * total;
    for (std::size_t i = 0; i < size; ++i) {
      const double term = static_cast<double>(a(i)) * b(i);
      total += term;
      squares += term * term;
    }
    const double roundings = 29.0 + static_cast<double>(ceil_div(size, block_elements));
    return {total,
            4 * std::sqrt(roundings) * float_epsilon * (std::abs(total) + std::sqrt(squares))};
  }
};

}  // namespace fatkernel::workloads
