#pragma once

#include <cmath>
#include <cstddef>

#include <fatkernel/body.cuh>

#include "kernels/workloads/common.cuh"
#include "kernels/workloads/reference.hpp"
#include "kernels/workloads/warp_dot.cuh"

namespace fatkernel::workloads {

/// A network layer for one sample: out = leaky_relu(scale * weights in + bias). The weights are
/// row-major, and a warp takes one row, up to 512 inputs of it in one trip to memory.
struct Dense {
  static constexpr const char* name = "dense";
  static constexpr int max_registers = 48;

  const float* in;
  const float* weights;
  const float* bias;
  float* out;
  int inputs, outputs;
  float scale;
  float negative_slope;  ///< From 0 to 1, which makes the layer linear.

  __device__ void operator()(const Context& context) const {
    assume_global(in, weights, bias, out);
    const int row = task_warp(context);
    if (row >= outputs) return;
    const float offset = bias[row];
    const float* row_weights = weights + (static_cast<std::size_t>(row) * inputs);
    const float sum = warp_dot<16>(
        context, inputs, [&](int i) { return row_weights[i]; }, [&](int i) { return in[i]; });
    const float value = fmaf(scale, sum, offset);
    // Every lane stores the same value. Under a condition, the load of the bias would move there.
    out[row] = value < 0 ? __fmul_rn(negative_slope, value) : value;
  }

  /// The bias and the activation each round once more, and the activation enlarges no error.
  template <class In, class Weights>
  [[nodiscard]] Reference reference(In read_in, Weights read_weights, double offset,
                                    std::size_t row) const {
    double value = offset;
    double magnitude = std::abs(offset);
    for (int i = 0; i < inputs; ++i) {
      const double term = double{scale} * read_weights((row * inputs) + i) * read_in(i);
      value += term;
      magnitude += std::abs(term);
    }
    return {value < 0 ? negative_slope * value : value,
            (warp_dot_roundings(inputs) + 2) * float_epsilon * magnitude};
  }
};

}  // namespace fatkernel::workloads
