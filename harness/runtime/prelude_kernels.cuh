// The library's three kernels, each with a Prologue.
#pragma once

#include <cstdint>

#include <fatkernel/persistent_kernel.cuh>

#include "harness/model/prologue.hpp"
#include "harness/runtime/template_fuser.hpp"

namespace fatkernel {

template <class Parameter>
struct WithPrelude {
  Prologue prologue;
  alignas(wrapped_offset) Parameter parameter;

#if __CUDA_ARCH__ >= 900
  __device__ void on_entry() const {
    if (prologue.release_first) asm volatile("griddepcontrol.launch_dependents;");
  }

  __device__ void before_body(std::uint32_t task, std::uint32_t block) const {
    if (prologue.prefetches != nullptr && threadIdx.x < prefetches_per_task &&
        (threadIdx.y | threadIdx.z) == 0) {
      const Prefetch input = prologue.prefetches[(task * prefetches_per_task) + threadIdx.x];
      const std::uint64_t offset = std::uint64_t{block} * input.slice_bytes;
      if (offset < input.bytes) {
        const std::uint32_t bytes =
            min(input.slice_bytes, input.bytes - static_cast<std::uint32_t>(offset));
        asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;"
                     :
                     : "l"(input.address + offset), "r"(bytes));
      }
    }
    if (prologue.wait_first) {
      asm volatile("griddepcontrol.wait;" : : : "memory");
    }
  }

  /// One thread waits for all, since a block that waits holds a place on an SM.
  __device__ void on_exit() const {
    if (prologue.wait_last && (threadIdx.x | threadIdx.y | threadIdx.z) == 0 &&
        blockIdx.x + 1 == gridDim.x && blockIdx.y + 1 == gridDim.y && blockIdx.z + 1 == gridDim.z) {
      asm volatile("griddepcontrol.wait;" : : : "memory");
    }
  }
#else
  __device__ void on_entry() const {}
  __device__ void before_body(std::uint32_t /*task*/, std::uint32_t /*block*/) const {}
  __device__ void on_exit() const {}
#endif
};

template <Body B>
__global__ void __maxnreg__(detail::max_registers<B>)
    lone_kernel_with_prelude(const __grid_constant__ WithPrelude<B> task) {
  task.on_entry();
  task.before_body(0, (((blockIdx.z * gridDim.y) + blockIdx.y) * gridDim.x) + blockIdx.x);
  detail::run_body(task.parameter, threadIdx, blockIdx, blockDim, gridDim);
  task.on_exit();
}

template <Body... Bodies>
__global__ void __maxnreg__(detail::fused_max_registers<Bodies...>)
    fat_kernel_with_prelude(const __grid_constant__ WithPrelude<detail::TableView> table) {
  table.on_entry();
  const detail::Assignment work = detail::find_assignment(table.parameter, blockIdx.x);
  if (detail::is_surplus(table.parameter, work)) return;
  detail::run_assignment<Bodies...>(table.parameter, work, [&](std::uint32_t /*threads*/) {
    table.before_body(work.task(), work.block);
  });
  table.on_exit();
}

template <Body... Bodies>
__global__ void __maxnreg__(detail::looping_max_registers<Bodies...>)
    queue_kernel_with_prelude(const __grid_constant__ WithPrelude<detail::QueueView> queue) {
  queue.on_entry();
  detail::drain_queue<Bodies...>(queue.parameter, [&](detail::Assignment work) {
    queue.before_body(work.task(), work.block);
  });
  queue.on_exit();
}

}  // namespace fatkernel
