#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>

#include <fatkernel/body.cuh>

#include "kernels/special_registers.cuh"
#include "kernels/workloads/common.cuh"
#include "kernels/workloads/reference.hpp"

namespace fatkernel::workloads {

/// Each thread loads many values, holds them for a set time, and folds them into one. It is short
/// of registers and of nothing else. With a low `register_cap` it spills them.
template <int register_cap>
struct Hoard {
  static constexpr const char* name = register_cap > 32 ? "hoard" : "capped_hoard";
  static constexpr int max_registers = register_cap;
  static constexpr unsigned values = 56;
  static constexpr std::size_t inputs = std::size_t{values} * block_threads;

  const float* in;  ///< All blocks read the same.
  float* out;       ///< One element per thread.
  std::uint64_t duration_ns;

  __device__ void operator()(const Context& context) const {
    // Volatile loads cannot move down past the wait, nor can the fold, which uses its time, move
    // up.
    const volatile float* own = in + context.thread_idx.x;
    float held[values];
#pragma unroll
    for (std::size_t i = 0; i < values; ++i) held[i] = own[i * block_threads];
    const std::uint64_t start_ns = global_time_ns();
    std::uint64_t now_ns = start_ns;
    while (now_ns - start_ns < duration_ns) now_ns = global_time_ns();
    float folded = now_ns == 0 ? 1 : 0;
#pragma unroll
    for (const float value : held) folded = fmaf(folded, 0.99F, value);
    out[(std::size_t{context.block_idx.x} * block_threads) + context.thread_idx.x] = folded;
  }

  template <class Read>
  static Reference reference(Read in, std::size_t index) {
    float folded = 0;
    for (std::size_t i = 0; i < values; ++i) {
      folded = std::fma(folded, 0.99F, in((i * block_threads) + (index % block_threads)));
    }
    return {folded, 0};
  }
};

}  // namespace fatkernel::workloads
