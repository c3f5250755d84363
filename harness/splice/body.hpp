// One kernel, rewritten to be a part of a spliced entry.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "harness/model/backend.hpp"
#include "harness/splice/rewriting.hpp"

namespace fatkernel::ptx {

/// Stands in a task's record between its TaskShape and its arguments.
struct alignas(16) RecordHead {
  /// 2^20 over the block's x and y, rounded up. That is exact for the 1,024 threads of a block.
  std::uint32_t block_reciprocals[2];
  /// (2^32 - 1) over the grid's x and y. A quotient by it is at most one short.
  std::uint32_t grid_reciprocals[2];
  BlockRecord* block_records;
  std::uint32_t dynamic_shared_bytes;
  std::uint32_t coarsening;  ///< Or in chains, the pieces of each block.

  static RecordHead of(const KernelLaunch& launch, std::uint32_t coarsening = 1);
};

/// Variables one after the other in an array that all bodies share.
struct Overlay {
  std::map<std::string_view, std::size_t> offsets{};
  std::size_t bytes = 0;
  std::size_t alignment = 16;

  void add(const Variable& variable);
};

/// In `fk$shared`. Each `extern __shared__` array stands at `bytes`.
Overlay shared_overlay(const KernelFacts& kernel);
/// In `fk$local`.
Overlay local_overlay(const KernelFacts& kernel);

struct Body {
  const KernelFacts* facts;  ///< With no refusal.
  std::size_t module;        ///< Kernels of one module share its variables.
};

/// What a module's variable is called in the spliced one. For a __device__ variable, that is a
/// constant which holds its address.
std::string stand_in_name(std::size_t module, const Variable& variable);

struct PrintedBody {
  std::string helpers;  ///< Functions.
  std::string loads;    ///< What may run before the task's inputs are written.
  std::string rest;     ///< It ends by leaving: for `fk$leave`, if the variant does more there.
};

/// The text needs the snippets `registers` and `context` before it, and a scope of its own.
PrintedBody print_body(const Body& body, std::size_t number, Variant variant);

inline bool has_epilogue(Variant variant) {
  return variant.queue || variant.prologue || variant.traced || variant.coarse || variant.chains;
}

}  // namespace fatkernel::ptx
