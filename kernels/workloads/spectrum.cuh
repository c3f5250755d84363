#pragma once

#include <cmath>
#include <complex>
#include <cstddef>
#include <numbers>

#include <fatkernel/body.cuh>

#include "kernels/workloads/common.cuh"
#include "kernels/workloads/reference.hpp"

namespace fatkernel::workloads {

/// The power spectra of overlapping stretches of a signal, each under a Hann window and padded with
/// zeros to 512 points. A block makes one spectrum by a Stockham FFT, a butterfly per thread.
struct Spectrum {
  static constexpr const char* name = "spectrum";
  static constexpr int max_registers = 32;
  static constexpr unsigned half = block_threads;
  static constexpr unsigned points = 2 * half;
  static constexpr unsigned bins = half + 1;
  /// A split-radix FFT of real data takes 2 n log2 n - 4 n + 6, and each bin's power 3 more.
  static constexpr double flops_per_spectrum = (14.0 * points) + 6 + (3.0 * bins);

  struct Shared {
    float2 values[2][points];  // A stage reads one and writes the other, so one barrier serves.
    float2 twiddles[half];
  };

  const float* samples;
  float* power;
  unsigned window;  ///< Samples per spectrum, at most `points`.
  unsigned hop;     ///< Samples from one window's start to the next's.

  __device__ void operator()(const Context& context, Shared& shared) const {
    assume_global(samples, power);
    const unsigned thread = context.thread_idx.x;
    const float* from = samples + (std::size_t{context.block_idx.x} * hop);
    const float early = thread < window ? from[thread] : 0;
    const float late = thread + half < window ? from[thread + half] : 0;
    float2 twiddle;  // Computed while the loads are in flight.
    sincospif(__fmul_rn(static_cast<float>(thread), -1.0F / half), &twiddle.y, &twiddle.x);
    shared.twiddles[thread] = twiddle;
    float2 a = {__fmul_rn(hann(thread), early), 0};
    float2 b = {__fmul_rn(hann(thread + half), late), 0};
#pragma unroll
    for (unsigned stage = 0; (1U << stage) < half; ++stage) {
      const unsigned stride = 1U << stage;
      float2* values = shared.values[stage % 2];
      const unsigned to = thread + (thread / stride * stride);
      const float2 gap = {__fsub_rn(a.x, b.x), __fsub_rn(a.y, b.y)};
      values[to] = {__fadd_rn(a.x, b.x), __fadd_rn(a.y, b.y)};
      values[to + stride] = {fmaf(gap.x, twiddle.x, -__fmul_rn(gap.y, twiddle.y)),
                             fmaf(gap.x, twiddle.y, __fmul_rn(gap.y, twiddle.x))};
      __syncthreads();
      a = values[thread];
      b = values[thread + half];
      twiddle = shared.twiddles[thread / (2 * stride) * (2 * stride)];
    }
    // The last stage has no twiddle, and its upper half mirrors the lower but for one bin.
    float* to = power + (std::size_t{context.block_idx.x} * bins);
    to[thread] = norm(__fadd_rn(a.x, b.x), __fadd_rn(a.y, b.y));
    if (thread == 0) to[half] = norm(__fsub_rn(a.x, b.x), __fsub_rn(a.y, b.y));
  }

  /// `read(i)` reads the samples. At worst a sample is off by 14 epsilon after the window, by 2.5
  /// more after each of 8 stages, and by 0.5 more after the last.
  template <class Read>
  [[nodiscard]] Reference reference(Read read, std::size_t index) const {
    constexpr double pi = std::numbers::pi;
    std::complex<double> sum = 0;
    double magnitude = 0;
    for (unsigned i = 0; i < window; ++i) {
      const double sample = read((index / bins * hop) + i);
      const double weight = 0.5 - (0.5 * std::cos(2 * pi * i / window));
      sum += weight * sample * std::polar(1.0, -2 * pi * (index % bins * i % points) / points);
      magnitude += std::abs(sample);
    }
    const double error = 35 * float_epsilon * magnitude;
    const double value = std::norm(sum);
    return {value, (error * ((2 * std::abs(sum)) + error)) + (2 * float_epsilon * value)};
  }

 private:
  [[nodiscard]] __device__ float hann(unsigned i) const {
    const float sine = sinpif(__fdividef(static_cast<float>(i), static_cast<float>(window)));
    return __fmul_rn(sine, sine);
  }

  static __device__ float norm(float x, float y) { return fmaf(x, x, __fmul_rn(y, y)); }
};

}  // namespace fatkernel::workloads
