#pragma once

#include <cstddef>
#include <cstdint>

namespace fatkernel::workloads {

/// Every workload runs in one-dimensional blocks of this size.
inline constexpr unsigned block_threads = 256;

constexpr std::size_t ceil_div(std::size_t total, std::size_t part) {
  return (total + part - 1) / part;
}

/// A standalone kernel knows this of its parameters. A fused body's pointers come from a table, and
/// would get the slower loads that also work on shared memory.
template <class... Floats>
__device__ __forceinline__ void assume_global(const Floats*... pointers) {
  (__builtin_assume(__isGlobal(pointers)), ...);
}

template <class... Floats>
__device__ bool float4_aligned(const Floats*... pointers) {
  return (reinterpret_cast<std::uintptr_t>(pointers) | ...) % sizeof(float4) == 0;
}

}  // namespace fatkernel::workloads
