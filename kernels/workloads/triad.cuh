#pragma once

#include <cmath>
#include <cstddef>

#include <fatkernel/body.cuh>

#include "kernels/workloads/elementwise.cuh"
#include "kernels/workloads/reference.hpp"

namespace fatkernel::workloads {

/// c = a + scale * b
struct Triad {
  static constexpr const char* name = "triad";
  static constexpr unsigned block_elements = 4096;
  static constexpr int max_registers = 48;

  const float* a;
  const float* b;
  float* c;
  std::size_t size;
  float scale;

  __device__ void operator()(const Context& context) const {
    // An explicit fmaf rounds alike wherever the compiler inlines this body.
    map_elements<block_elements>(context, a, b, c, size,
                                 [s = scale](float x, float y) { return fmaf(s, y, x); });
  }

  static Reference reference(double a, double b, double scale) {
    const double value = a + (scale * b);
    return {value, float_epsilon * std::abs(value)};
  }
};

}  // namespace fatkernel::workloads
