#pragma once

#include <cmath>
#include <cstddef>

#include <fatkernel/body.cuh>

#include "kernels/workloads/sgemm.cuh"

namespace fatkernel::workloads {

/// C = alpha A B for square matrices, with a parameter that lies in memory.
struct ScaledSgemm {
  static constexpr const char* name = "scaled_sgemm";
  static constexpr int tile = 128;
  static constexpr int max_registers = LargeSgemm::max_registers;

  struct Shared {
    LargeSgemm::Shared product;
    float alpha;
  };

  const float* a;
  const float* b;
  const float* alpha;
  float* c;
  int size;

  __device__ void operator()(const Context& context, Shared& shared) const {
    const int thread = static_cast<int>(context.thread_idx.x);
    // One read a block: from mapped memory, each goes over the link.
    if (thread == 0) shared.alpha = *alpha;
    LargeSgemm{a, b, c, size, size, size}(context, shared.product);
    __syncthreads();
    const int tiles_across = (size + tile - 1) / tile;
    const int block = static_cast<int>(context.block_idx.x);
    const int column = (block % tiles_across * tile) + (thread % tile);
    const int first_row = (block / tiles_across * tile) + (thread / tile);
    constexpr int rows_apart = block_threads / tile;
    const float factor = shared.alpha;
#pragma unroll 16
    for (int i = 0; i < tile; i += rows_apart) {
      if (first_row + i >= size || column >= size) continue;
      c[(static_cast<std::size_t>(first_row + i) * size) + column] *= factor;
    }
  }

  template <class A, class B>
  static Reference reference(A a, B b, double alpha, std::size_t size, std::size_t index) {
    const auto [product, bound] = LargeSgemm::reference(a, b, size, size, index);
    return {alpha * product, std::abs(alpha) * (bound + (float_epsilon * std::abs(product)))};
  }
};

}  // namespace fatkernel::workloads
