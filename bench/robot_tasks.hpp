// Image, audio and network workloads as tasks of a Mix, each with its CPU reference. An output must
// not overlap an input. Each function throws InputError if a range does not fit the shape.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "harness/model/mix.hpp"

namespace fatkernel::bench {

struct ImageShape {
  int width, height;

  [[nodiscard]] constexpr std::size_t pixels() const {
    return static_cast<std::size_t>(width) * height;
  }
  /// One pixel for each square of `side` pixels, whole or not.
  [[nodiscard]] constexpr ImageShape reduced(int side) const {
    return {(width + side - 1) / side, (height + side - 1) / side};
  }
};

/// `count` windows of `length` samples, at most 512, that start `hop` samples apart.
struct Windows {
  unsigned count, length, hop;

  [[nodiscard]] constexpr std::size_t samples() const {
    return (std::size_t{count - 1} * hop) + length;
  }
};

/// The size of one window's spectrum, from 0 Hz to half the sample rate.
inline constexpr std::size_t spectrum_bins = 257;

enum class Activation : std::uint8_t { none, leaky_relu };

/// `shape` is the input's, and the output's is `shape.reduced(2)`.
Task downsample_task(std::string name, ImageShape shape, Range in, Range out);
Task gradient_task(std::string name, ImageShape shape, Range in, Range out);
Task frame_difference_task(std::string name, Range current, Range previous, Range out);
/// `shape` is the input's, and the output's is `shape.reduced(side)`. `side` is at most 1,024.
Task grid_pool_task(std::string name, ImageShape shape, int side, Range in, Range out);
Task spectrum_task(std::string name, Windows windows, Range samples, Range power);
/// Makes `bands` values from each spectrum in `power`. The bands span all its frequencies.
Task log_mel_task(std::string name, double sample_rate_hz, int bands, Range power, Range out);
/// The weights count 1 / sqrt(inputs) each, so that random ones keep the values in range.
Task dense_task(std::string name, Activation activation, Range in, Range weights, Range bias,
                Range out);

}  // namespace fatkernel::bench
