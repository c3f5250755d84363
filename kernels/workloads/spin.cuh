#pragma once

#include <cstddef>
#include <cstdint>

#include <fatkernel/body.cuh>

#include "kernels/special_registers.cuh"
#include "kernels/workloads/reference.hpp"

namespace fatkernel::workloads {

/// Each block holds its place on an SM for a set time: a known answer for the timer and the tracer.
/// The task's dynamic shared memory, which it never touches, sets how many blocks fit on an SM.
struct Spin {
  static constexpr const char* name = "spin";
  static constexpr int max_registers = 32;
  static constexpr bool has_barrier = true;

  float* done;  ///< One element per block.
  std::uint64_t duration_ns;

  __device__ void operator()(const Context& context) const {
    if (context.thread_idx.x == 0) {
      const std::uint64_t start_ns = global_time_ns();
      while (global_time_ns() - start_ns < duration_ns) {
      }
      done[context.block_idx.x] = static_cast<float>(context.block_idx.x + 1);
    }
    __syncthreads();  // The other warps keep their slots too.
  }

  static Reference reference(std::size_t block) { return {static_cast<double>(block + 1), 0}; }
};

}  // namespace fatkernel::workloads
