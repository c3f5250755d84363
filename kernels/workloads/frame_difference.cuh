#pragma once

#include <cmath>
#include <cstddef>

#include <fatkernel/body.cuh>

#include "kernels/workloads/common.cuh"
#include "kernels/workloads/reference.hpp"

namespace fatkernel::workloads {

/// out = |current - previous|, which shows motion. It does without map_elements, whose ragged last
/// block waits for one load after another and would set the latency of a small image.
struct FrameDifference {
  static constexpr const char* name = "frame_difference";
  static constexpr unsigned thread_elements = 4;
  static constexpr unsigned block_elements = thread_elements * block_threads;
  static constexpr int max_registers = 32;

  const float* current;
  const float* previous;
  float* out;
  std::size_t size;

  __device__ void operator()(const Context& context) const {
    assume_global(current, previous, out);
    const std::size_t first =
        (std::size_t{context.block_idx.x} * block_elements) + context.thread_idx.x;
    float changes[thread_elements];
#pragma unroll
    for (unsigned i = 0; i < thread_elements; ++i) {
      const std::size_t at = first + (i * block_threads);
      changes[i] = (at < size ? current[at] : 0) - (at < size ? previous[at] : 0);
    }
#pragma unroll
    for (unsigned i = 0; i < thread_elements; ++i) {
      const std::size_t at = first + (i * block_threads);
      if (at < size) out[at] = fabsf(changes[i]);
    }
  }

  static Reference reference(double current, double previous) {
    const double value = std::abs(current - previous);
    return {value, float_epsilon * value};
  }
};

}  // namespace fatkernel::workloads
