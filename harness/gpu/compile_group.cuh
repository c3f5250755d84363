// Instantiates the kernels that a TemplateFuser offers.
#pragma once

#include <cstddef>

#include <fatkernel/persistent_kernel.cuh>

#include "harness/gpu/cluster_kernel.cuh"
#include "harness/gpu/template_fuser.hpp"
#include "kernels/special_registers.cuh"

namespace fatkernel {

template <class B, bool = detail::HasShared<B>>
struct SharedOf {};
template <class B>
struct SharedOf<B, true> {
  using Shared = B::Shared;
};

/// A body that runs B and records each block's SM, start and end.
template <Body B>
struct Traced : SharedOf<B> {
  static constexpr int max_registers = detail::max_registers<B>;

  BlockRecord* records;
  alignas(wrapped_body_offset) B body;

  template <class... SharedMemory>
  __device__ void operator()(const Context& context, SharedMemory&... shared) const {
    __builtin_assume(__isGlobal(records));  // Or the atomic would wait for a reply.
    const uint3 index = context.block_idx;
    BlockRecord& record =
        records[(((index.z * context.grid_dim.y) + index.y) * context.grid_dim.x) + index.x];
    if ((threadIdx.x | threadIdx.y | threadIdx.z) == 0) {
      record.start_ns = global_time_ns();
      record.sm = sm_id();
    }
    body(context, shared...);
    // A closing barrier would hang a body whose threads return early. So one thread of each group
    // that leaves together offers the time, and the latest stands.
    if ((__activemask() & lower_lanes()) == 0) {
      atomicMax(&record.end_ns, global_time_ns());
    }
  }
};

template <Body B>
struct Overlapping {
  Overlap overlap;
  alignas(wrapped_body_offset) B body;
};

/// A lone kernel that takes part in programmatic dependent launch.
template <Body B>
__global__ void __maxnreg__(detail::max_registers<B>)
    overlapping_kernel(const __grid_constant__ Overlapping<B> task) {
  task.overlap.on_entry();
  task.overlap.before_body();
  detail::run_body(task.body, threadIdx, blockIdx, blockDim, gridDim);
  task.overlap.on_exit();
}

template <class Kernel>
const void* address_of(Kernel* kernel) {
  return reinterpret_cast<const void*>(kernel);
}

/// A body needs a `name`, which is what tasks call it. One that uses __ldg or __restrict__ must
/// declare `static constexpr bool uses_read_only_cache = true`.
template <Body B>
CompiledBody compile_body() {
  static_assert(sizeof(Traced<B>) == wrapped_body_offset + detail::align_up(sizeof(B)));
  return {B::name,
          sizeof(B),
          detail::static_shared_bytes<B>,
          detail::returns_before_barrier<B>,
          requires { requires B::uses_read_only_cache; },
          address_of(&detail::lone_kernel<B>),
          {address_of(&overlapping_kernel<B>), address_of(&overlapping_kernel<Traced<B>>)}};
}

template <Body... Bodies>
CompiledGroup compile_group() {
  CompiledGroup group{{compile_body<Bodies>()...},
                      {address_of(&detail::fat_kernel<Bodies...>),
                       address_of(&detail::fat_kernel<Traced<Bodies>...>)},
                      {address_of(&detail::queue_kernel<Bodies...>),
                       address_of(&detail::queue_kernel<Traced<Bodies>...>)},
                      {}};
  // A cluster saves about a microsecond a level, which matters only to short, light blocks.
  if constexpr (detail::fused_max_registers<Bodies...> <= 64) {
    group.clusters = {address_of(&cluster_kernel<Bodies...>),
                      address_of(&cluster_kernel<Traced<Bodies>...>)};
  }
  return group;
}

}  // namespace fatkernel
