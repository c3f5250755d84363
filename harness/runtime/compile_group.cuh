// Instantiates the kernels that a TemplateFuser offers.
#pragma once

#include <cstddef>

#include <fatkernel/persistent_kernel.cuh>

#include "harness/runtime/prelude_kernels.cuh"
#include "harness/runtime/template_fuser.hpp"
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
  alignas(wrapped_offset) B body;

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

template <class Kernel>
const void* address_of(Kernel* kernel) {
  return reinterpret_cast<const void*>(kernel);
}

/// A body needs a `name`, which is what tasks call it.
template <Body B>
CompiledBody compile_body() {
  static_assert(sizeof(Traced<B>) == wrapped_offset + detail::align_up(sizeof(B)));
  return {B::name,
          sizeof(B),
          detail::static_shared_bytes<B>,
          detail::returns_before_barrier<B>,
          detail::uses_read_only_cache<B>,
          {address_of(&detail::standalone_kernel<B>), address_of(&lone_kernel_with_prelude<B>),
           address_of(&lone_kernel_with_prelude<Traced<B>>)}};
}

/// For bodies that are never fused, which saves most of the compile time.
template <Body... Bodies>
CompiledGroup compile_unfused() {
  return {{compile_body<Bodies>()...}};
}

template <Body... Bodies>
CompiledGroup compile_group() {
  return {
      {compile_body<Bodies>()...},
      {address_of(&detail::fat_kernel<Bodies...>), address_of(&fat_kernel_with_prelude<Bodies...>),
       address_of(&fat_kernel_with_prelude<Traced<Bodies>...>)},
      // Beside a ticket, an empty prologue costs nothing that shows.
      {nullptr, address_of(&queue_kernel_with_prelude<Bodies...>),
       address_of(&queue_kernel_with_prelude<Traced<Bodies>...>)}};
}

}  // namespace fatkernel
