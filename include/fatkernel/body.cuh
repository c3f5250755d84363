// A body is a kernel written as a struct, so that one piece of code runs alone or fused:
//
//   struct Scale {
//     float* data;  // The members are the kernel's arguments.
//     float factor;
//     __device__ void operator()(const fatkernel::Context& context) const {
//       data[context.block_idx.x * context.block_dim.x + context.thread_idx.x] *= factor;
//     }
//   };
//
// Four members are optional. They count only if they are public.
//
//   // In place of __shared__ variables. It is passed as operator()(const Context&, Shared&), and
//   // starts uninitialised: no constructor runs.
//   struct Shared { float tile[32][33]; };
//   // Per thread, as with __maxnreg__.
//   static constexpr int max_registers = 64;
//   // Needed in a TaskQueue if some threads return before a __syncthreads that others reach.
//   static constexpr bool returns_before_barrier = true;
//   // It uses __ldg, a __restrict__ pointer or a texture, so a TaskQueue must refuse it.
//   static constexpr bool uses_read_only_cache = true;
//
// Any optional member of a later version will have a name that begins with `fatkernel_`.
#pragma once

#if !defined(__CUDACC__) || __cplusplus < 202002L
#error "Include fatkernel's headers from a .cu file, and compile it with nvcc -std=c++20."
#endif

#include <cstddef>
#include <type_traits>

#include <cuda_runtime.h>

#include <fatkernel/detail/launcher.hpp>
#include <fatkernel/detail/lookup.hpp>
#include <fatkernel/error.hpp>

namespace fatkernel {

/// Where a thread stands in its own task. A body reads this in place of CUDA's built-in variables,
/// which in a fat kernel describe the whole launch. A body may pass it on to another.
struct Context {
  uint3 thread_idx;  ///< In place of `threadIdx`.
  uint3 block_idx;   ///< In place of `blockIdx`.
  dim3 block_dim;    ///< In place of `blockDim`.
  dim3 grid_dim;     ///< In place of `gridDim`.
  /// In place of `extern __shared__`: the task's dynamic shared memory, aligned to 16 bytes.
  void* dynamic_shared;
};

namespace detail {

template <class B>
concept HasShared = requires { typename B::Shared; };

/// Not std::invocable: Clang asks that from the host, where a __device__ operator does not count.
template <class B, class... Arguments>
__host__ __device__ constexpr bool callable() {
  return requires(const B& body, const Context& context, Arguments... arguments) {
    body(context, static_cast<Arguments&&>(arguments)...);
  };
}

template <class B>
concept PlainData = std::is_trivially_copyable_v<B>;

template <class B>
concept Aligned =
    alignof(B) <= alignment && (!HasShared<B> || alignof(typename B::Shared) <= alignment);

template <class B>
concept TakesContext = !HasShared<B> && callable<B>();

/// If it also took a temporary, it might take a copy, and each thread would have its own.
template <class B>
concept TakesShared = callable<B, typename B::Shared&>() && !callable<B, typename B::Shared>();

}  // namespace detail

/// What a body must be: trivially copyable, and callable when const with a Context, and with a
/// reference to its Shared if it declares one. Both may be aligned to at most 16 bytes.
template <class B>
concept Body = detail::PlainData<B> && detail::Aligned<B> &&
               (detail::TakesContext<B> || detail::TakesShared<B>);

namespace detail {

/// Says in words which rule a type breaks, which a failed constraint does not.
template <class B>
constexpr bool require_body() {
  static_assert(PlainData<B>, "a body must be trivially copyable");
  static_assert(Aligned<B>, "a body and its Shared may be aligned to at most 16 bytes");
  static_assert(HasShared<B> || TakesContext<B>,
                "a body needs __device__ void operator()(const Context&) const; note the const");
  static_assert(!HasShared<B> || TakesShared<B>,
                "a body with a Shared needs __device__ void operator()(const Context&, Shared&) "
                "const; note the & and the const");
  return true;
}

/// The bytes that B's Shared takes, before any dynamic shared memory.
template <class B>
inline constexpr std::size_t static_shared_bytes = 0;
template <HasShared B>
inline constexpr std::size_t static_shared_bytes<B> = align_up(sizeof(typename B::Shared));

template <class B>
inline constexpr int max_registers = 255;  // The hardware's limit, so no limit.
template <class B>
  requires requires { B::max_registers; }
inline constexpr int max_registers<B> = B::max_registers;

template <class B>
inline constexpr bool returns_before_barrier = false;
template <class B>
  requires requires { B::returns_before_barrier; }
inline constexpr bool returns_before_barrier<B> = B::returns_before_barrier;

template <class B>
inline constexpr bool uses_read_only_cache = false;
template <class B>
  requires requires { B::uses_read_only_cache; }
inline constexpr bool uses_read_only_cache<B> = B::uses_read_only_cache;

/// Every body's shared memory starts at one address: a block runs one body, so a fat kernel needs
/// the greatest of their sizes and not the sum.
template <Body B>
__device__ __forceinline__ void run_body(const B& body, uint3 thread_idx, uint3 block_idx,
                                         dim3 block_dim, dim3 grid_dim) {
  extern __shared__ uint4 fatkernel_shared[];
  const Context context{thread_idx, block_idx, block_dim, grid_dim,
                        fatkernel_shared + (static_shared_bytes<B> / sizeof(uint4))};
  if constexpr (HasShared<B>) {
    body(context, *reinterpret_cast<typename B::Shared*>(fatkernel_shared));
  } else {
    body(context);
  }
}

template <Body B>
__global__ void __maxnreg__(max_registers<B>) standalone_kernel(const __grid_constant__ B body) {
  detail::run_body(body, threadIdx, blockIdx, blockDim, gridDim);
}

}  // namespace detail

/// Launches one body as an ordinary kernel, like `<<<grid, block, dynamic_shared_bytes, stream>>>`.
/// Throws std::invalid_argument if the GPU has too little shared memory for it, and CudaError if
/// CUDA refuses the launch, as it does for a grid with a zero.
template <class B>
void launch(const B& body, dim3 grid, dim3 block, std::size_t dynamic_shared_bytes = 0,
            cudaStream_t stream = nullptr) {
  static_assert(detail::require_body<B>());
  const auto* kernel = reinterpret_cast<const void*>(&detail::standalone_kernel<B>);
  const std::size_t shared_bytes = detail::static_shared_bytes<B> + dynamic_shared_bytes;
  detail::allow_shared_memory(kernel, shared_bytes);
  detail::launch_kernel(kernel, &body, grid, block, shared_bytes, stream);
}

}  // namespace fatkernel
