// Instantiates the kernels that a WorkloadCode is made of. A body needs a `name`, which is what
// tasks call it, and `has_barrier` if it has one but no Shared.
#pragma once

#include <cstdint>
#include <type_traits>
#include <vector>

#include <fatkernel/persistent_kernel.cuh>

#include "bench/builtin_code.hpp"
#include "kernels/special_registers.cuh"

namespace fatkernel::bench {

/// The kernel that one would write by hand, with static shared memory.
template <Body B>
__global__ void __maxnreg__(detail::max_registers<B>) workload_kernel(const B body) {
  extern __shared__ uint4 dynamic_shared[];
  const Context context{threadIdx, blockIdx, blockDim, gridDim, dynamic_shared};
  if constexpr (detail::HasShared<B>) {
    __shared__ uint4 shared[detail::static_shared_bytes<B> / sizeof(uint4)];
    body(context, *reinterpret_cast<B::Shared*>(shared));
  } else {
    body(context);
  }
}

template <Body... Bodies>
std::vector<WorkloadKernel> list_kernels() {
  return {{Bodies::name, reinterpret_cast<const void*>(&workload_kernel<Bodies>)}...};
}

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
    __builtin_assume(__isGlobal(records));
    // No load can move above a reading of the clock, so a small body is loaded here.
    const std::conditional_t<sizeof(B) <= 64, B, const B&> loaded = body;
    const uint3 index = context.block_idx;
    BlockRecord* const record =
        records + ((((index.z * context.grid_dim.y) + index.y) * context.grid_dim.x) + index.x);
    const auto start_steps =
        static_cast<std::uint32_t>(global_time_ns() >> BlockRecord::start_shift);
    if (threadIdx.x == 0) *reinterpret_cast<uint2*>(record) = {start_steps, sm_id()};  // One store.
    loaded(context, shared...);
    // No closing barrier, which would hang a body whose threads return early.
    if constexpr (detail::HasShared<B> || requires { B::has_barrier; }) {
      // A warp may run on from a barrier until its next access, and read the clock early.
      asm volatile("st.relaxed.cta.u64 [%0], 0;" : : "l"(&record->end_ns) : "memory");
    }
    record->end_ns = global_time_ns();
  }
};

template <Body... Bodies>
CompiledGroup compile_group() {
  const auto address = [](auto* kernel) { return reinterpret_cast<const void*>(kernel); };
  return {
      {{Bodies::name, sizeof(Bodies), detail::static_shared_bytes<Bodies>,
        detail::returns_before_barrier<Bodies>, detail::uses_read_only_cache<Bodies>}...},
      {address(&detail::fat_kernel<Bodies...>), address(&detail::fat_kernel<Traced<Bodies>...>)},
      {address(&detail::queue_kernel<Bodies...>),
       address(&detail::queue_kernel<Traced<Bodies>...>)}};
}

}  // namespace fatkernel::bench
