#pragma once

#include <cmath>

#include <fatkernel/body.cuh>

#include "kernels/workloads/common.cuh"
#include "kernels/workloads/image.cuh"
#include "kernels/workloads/reference.hpp"

namespace fatkernel::workloads {

/// The next level of a Gaussian pyramid: a 5 x 5 binomial blur, taken at every other row and
/// column. A thread makes one pixel. Neighbours share their inputs through L1, with no barrier.
struct Downsample {
  static constexpr const char* name = "downsample";
  static constexpr int max_registers = 48;
  static constexpr int taps = 5;
  /// Done separably, a pixel takes three symmetric filters of 4 additions and 2 multiplications.
  static constexpr double flops_per_pixel = 18;

  const float* in;
  float* out;
  Image image;  ///< The input's size.

  __device__ void operator()(const Context& context) const {
    assume_global(in, out);
    const Image half = image.reduced(2);
    const int pixel =
        static_cast<int>((context.block_idx.x * block_threads) + context.thread_idx.x);
    if (pixel >= half.pixels()) return;
    const int left = (2 * (pixel % half.width)) - 2;
    const int top = (2 * (pixel / half.width)) - 2;
    float patch[taps * taps];
#pragma unroll
    for (int i = 0; i < taps * taps; ++i) {
      patch[i] = in[image.index(left + (i % taps), top + (i / taps))];
    }
    float rows[taps];
#pragma unroll
    for (int row = 0; row < taps; ++row) rows[row] = filter(&patch[row * taps]);
    out[pixel] = __fmul_rn(filter(rows), 1.0F / 256);
  }

  /// `read(i)` reads the input. A term is rounded three times in each direction.
  template <class Read>
  [[nodiscard]] Reference reference(Read read, int pixel) const {
    constexpr double weights[taps] = {1, 4, 6, 4, 1};
    const int width = image.reduced(2).width;
    double sum = 0;
    double magnitude = 0;
    for (int y = 0; y < taps; ++y) {
      for (int x = 0; x < taps; ++x) {
        const int at = image.index((2 * (pixel % width)) + x - 2, (2 * (pixel / width)) + y - 2);
        const double term = weights[x] * weights[y] / 256 * read(at);
        sum += term;
        magnitude += std::abs(term);
      }
    }
    return {sum, 4 * float_epsilon * magnitude};
  }

 private:
  static __device__ float filter(const float* values) {
    const float outer = __fadd_rn(values[0], values[4]);
    return fmaf(6.0F, values[2], fmaf(4.0F, __fadd_rn(values[1], values[3]), outer));
  }
};

}  // namespace fatkernel::workloads
