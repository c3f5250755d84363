#pragma once

#include <cmath>
#include <cstddef>

#include <fatkernel/body.cuh>

#include "kernels/workloads/common.cuh"
#include "kernels/workloads/reference.hpp"

namespace fatkernel::workloads {

/// Starts from x = 0 and repeats x = decay * x + in. Its time grows with `rounds`, and the bytes
/// that it moves do not.
struct Iterate {
  static constexpr const char* name = "iterate";
  static constexpr int max_registers = 32;
  /// So near 1 that each of the first hundred thousand rounds changes the result.
  static constexpr float decay = 1 - 0x1p-20F;

  const float* in;
  float* out;
  std::size_t size;
  unsigned rounds;

  __device__ void operator()(const Context& context) const {
    const std::size_t i =
        (std::size_t{context.block_idx.x} * context.block_dim.x) + context.thread_idx.x;
    if (i >= size) return;
    const float step = in[i];
    float x = 0;
#pragma unroll 32
    for (unsigned round = 0; round < rounds; ++round) x = fmaf(decay, x, step);
    out[i] = x;
  }

  /// A fused multiply-add rounds alike everywhere, so this is exact.
  static Reference reference(float in, unsigned rounds) {
    float x = 0;
    for (unsigned round = 0; round < rounds; ++round) x = std::fma(decay, x, in);
    return {x, 0};
  }
};

}  // namespace fatkernel::workloads
