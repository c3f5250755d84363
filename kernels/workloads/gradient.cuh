#pragma once

#include <cmath>

#include <fatkernel/body.cuh>

#include "kernels/workloads/common.cuh"
#include "kernels/workloads/image.cuh"
#include "kernels/workloads/reference.hpp"

namespace fatkernel::workloads {

/// The magnitude of an image's Sobel gradient. A thread makes one pixel.
struct Gradient {
  static constexpr const char* name = "gradient";
  static constexpr int max_registers = 32;
  /// Done separably, 4 for each direction, and 4 for the magnitude.
  static constexpr double flops_per_pixel = 12;

  const float* in;
  float* out;
  Image image;

  __device__ void operator()(const Context& context) const {
    assume_global(in, out);
    const int pixel =
        static_cast<int>((context.block_idx.x * block_threads) + context.thread_idx.x);
    if (pixel >= image.pixels()) return;
    const int x = pixel % image.width;
    const int y = pixel / image.width;
    const auto rise = [&](int dx, int dy) {  // Through the pixel, from one neighbour to another.
      return __fsub_rn(in[image.index(x + dx, y + dy)], in[image.index(x - dx, y - dy)]);
    };
    const float down_right = rise(1, 1);
    const float up_right = rise(1, -1);
    const float across = fmaf(2.0F, rise(1, 0), __fadd_rn(down_right, up_right));
    const float down = fmaf(2.0F, rise(0, 1), __fsub_rn(down_right, up_right));
    out[pixel] = sqrtf(fmaf(across, across, __fmul_rn(down, down)));
  }

  /// `read(i)` reads the input. A term is rounded three times, and the magnitude twice more.
  template <class Read>
  [[nodiscard]] Reference reference(Read read, int pixel) const {
    double across = 0;
    double down = 0;
    double magnitude = 0;
    for (int dy = -1; dy <= 1; ++dy) {
      for (int dx = -1; dx <= 1; ++dx) {
        const double value =
            read(image.index((pixel % image.width) + dx, (pixel / image.width) + dy));
        across += dx * (2 - std::abs(dy)) * value;
        down += dy * (2 - std::abs(dx)) * value;
        magnitude += 2 * std::abs(value);
      }
    }
    return {std::hypot(across, down), 3 * float_epsilon * magnitude};
  }
};

}  // namespace fatkernel::workloads
