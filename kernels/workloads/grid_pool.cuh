#pragma once

#include <algorithm>
#include <cmath>

#include <fatkernel/body.cuh>

#include "kernels/workloads/common.cuh"
#include "kernels/workloads/image.cuh"
#include "kernels/workloads/reference.hpp"
#include "kernels/workloads/warp_dot.cuh"

namespace fatkernel::workloads {

/// The mean of each square cell of an image, by one warp. The border may cut the last cells short.
struct GridPool {
  static constexpr const char* name = "grid_pool";
  static constexpr int max_registers = 32;
  static constexpr int max_side = 1024;  // Up to here, fp32 finds a pixel's row exactly.

  const float* in;
  float* out;
  Image image;
  int side;  ///< Of a cell, in pixels.

  __device__ void operator()(const Context& context) const {
    assume_global(in, out);
    const Image grid = image.reduced(side);
    const int cell = task_warp(context);
    if (cell >= grid.pixels()) return;
    const int left = cell % grid.width * side;
    const int top = cell / grid.width * side;
    const int width = min(side, image.width - left);
    const int count = width * min(side, image.height - top);
    const float* corner = in + image.index(left, top);
    const float per_width = __fdividef(1, static_cast<float>(width));
    const float share = __fdividef(1, static_cast<float>(count));
    const auto pixel = [&](int i) {
      // i / width, without an integer division in front of each load.
      const int row = static_cast<int>(__fmul_rn(static_cast<float>(i) + 0.5F, per_width));
      return corner[(row * (image.width - width)) + i];
    };
    const float mean = warp_dot<4>(context, count, pixel, [&](int /*i*/) { return share; });
    if (context.thread_idx.x % warp_lanes == 0) out[cell] = mean;
  }

  /// `read(i)` reads the input. The division is within 2 ulp.
  template <class Read>
  [[nodiscard]] Reference reference(Read read, int cell) const {
    const int cells_across = image.reduced(side).width;
    const int left = cell % cells_across * side;
    const int top = cell / cells_across * side;
    double sum = 0;
    double magnitude = 0;
    int count = 0;
    for (int y = top; y < std::min(top + side, image.height); ++y) {
      for (int x = left; x < std::min(left + side, image.width); ++x, ++count) {
        const double value = read(image.index(x, y));
        sum += value;
        magnitude += std::abs(value);
      }
    }
    return {sum / count, (warp_dot_roundings(count) + 2) * float_epsilon * magnitude / count};
  }
};

}  // namespace fatkernel::workloads
