#pragma once

#include <cmath>
#include <cstddef>

#include <fatkernel/body.cuh>

#include "kernels/workloads/elementwise.cuh"
#include "kernels/workloads/reference.hpp"

namespace fatkernel::workloads {

/// out = sin(in) + atan(bias), as applied to each view of a CT scan.
struct BiasAdd {
  static constexpr const char* name = "bias_add";
  static constexpr unsigned block_elements = 1024;
  static constexpr int max_registers = 32;  // Full occupancy, which hides the loads' latency.
  /// The polynomials of sinf and atanf alone, without their range reductions.
  static constexpr double flops_per_element = 26;

  const float* in;
  const float* bias;
  float* out;
  std::size_t size;

  __device__ void operator()(const Context& context) const {
    map_elements<block_elements>(context, in, bias, out, size,
                                 [](float x, float y) { return sinf(x) + atanf(y); });
  }

  /// CUDA's sinf and atanf are each within 2 ulp, and the sum rounds once more.
  static Reference reference(double in, double bias) {
    const double sine = std::sin(in);
    const double angle = std::atan(bias);
    return {sine + angle, 3 * float_epsilon * (std::abs(sine) + std::abs(angle))};
  }
};

}  // namespace fatkernel::workloads
