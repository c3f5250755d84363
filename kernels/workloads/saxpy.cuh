#pragma once

#include <cstddef>

#include <fatkernel/body.cuh>

#include "kernels/workloads/reference.hpp"
#include "kernels/workloads/triad.cuh"

namespace fatkernel::workloads {

/// y += scale * x: a triad in place, so a second run gives another answer unless y is restored.
struct Saxpy {
  static constexpr const char* name = "saxpy";
  static constexpr unsigned block_elements = Triad::block_elements;
  static constexpr int max_registers = Triad::max_registers;

  const float* x;
  float* y;
  std::size_t size;
  float scale;

  __device__ void operator()(const Context& context) const { Triad{y, x, y, size, scale}(context); }

  static Reference reference(double x, double y, double scale) {
    return Triad::reference(y, x, scale);
  }
};

}  // namespace fatkernel::workloads
