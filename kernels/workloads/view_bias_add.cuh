#pragma once

#include <cmath>

#include <fatkernel/body.cuh>

#include "kernels/workloads/common.cuh"

namespace fatkernel::workloads {

/// BiasAdd as it is usually first written: a thread per pixel, in square blocks. It shares that
/// body's reference.
struct ViewBiasAdd {
  static constexpr const char* name = "view_bias_add";
  static constexpr unsigned block_side = 16;
  static constexpr int max_registers = 32;

  const float* in;
  const float* bias;
  float* out;
  unsigned width, height;

  __device__ void operator()(const Context& context) const {
    assume_global(in, bias, out);
    const unsigned x = (context.block_idx.x * block_side) + context.thread_idx.x;
    const unsigned y = (context.block_idx.y * block_side) + context.thread_idx.y;
    if (x >= width || y >= height) return;
    const unsigned i = (y * width) + x;
    out[i] = sinf(in[i]) + atanf(bias[i]);
  }
};

}  // namespace fatkernel::workloads
