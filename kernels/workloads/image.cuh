#pragma once

namespace fatkernel::workloads {

/// The size of a row-major image of fewer than 2^31 pixels.
struct Image {
  int width, height;

  [[nodiscard]] __host__ __device__ int pixels() const { return width * height; }

  /// Where a pixel is stored. Beyond the border, the nearest pixel stands in.
  [[nodiscard]] __host__ __device__ int index(int x, int y) const {
    return (clamp(y, height - 1) * width) + clamp(x, width - 1);
  }

  /// The image with one pixel for each square of `side` pixels, whole or not.
  [[nodiscard]] __host__ __device__ Image reduced(int side) const {
    return {(width + side - 1) / side, (height + side - 1) / side};
  }

 private:
  static __host__ __device__ int clamp(int value, int last) {
    const int capped = value < last ? value : last;
    return capped < 0 ? 0 : capped;
  }
};

}  // namespace fatkernel::workloads
