// Instantiates the kernels that a TemplateFuser offers.
#pragma once

#include <cstddef>

#include <fatkernel/fat_kernel.cuh>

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
  alignas(traced_body_offset) B body;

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

/// Each body needs a `name`, which is what tasks call it.
template <Body... Bodies>
CompiledGroup compile_group() {
  static_assert(
      ((sizeof(Traced<Bodies>) == traced_body_offset + detail::align_up(sizeof(Bodies))) && ...));
  const auto address = [](auto* kernel) { return reinterpret_cast<const void*>(kernel); };
  return {
      {{Bodies::name,
        sizeof(Bodies),
        detail::static_shared_bytes<Bodies>,
        {address(&detail::lone_kernel<Bodies>), address(&detail::lone_kernel<Traced<Bodies>>)}}...},
      {address(&detail::fat_kernel<Bodies...>), address(&detail::fat_kernel<Traced<Bodies>...>)}};
}

}  // namespace fatkernel
