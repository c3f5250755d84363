// What the makers of launch images share.
#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <type_traits>
#include <vector>

#include "harness/splice/splice.hpp"

namespace fatkernel {

inline constexpr std::size_t most_table_bytes =
    (ptx::max_parameter_bytes - (2 * sizeof(ptx::SplicedValues))) / 16 * 16;
inline constexpr std::size_t prefetch_bytes = prefetches_per_task * sizeof(Prefetch);

template <class T>
void put(std::vector<std::byte>& bytes, std::size_t offset, const T& value) {
  static_assert(std::has_unique_object_representations_v<T>, "padding has no set value");
  const auto own = std::as_bytes(std::span(&value, 1));
  bytes.resize(std::max(bytes.size(), offset + own.size()));
  std::ranges::copy(own, &bytes[offset]);
}

/// Throws InputError if the task's arguments are not the kernel's size.
void require_arguments(const ptx::KernelFacts& kernel, const KernelLaunch& task);

/// Sets the parameters of an image whose table is whole. `values` point into that table, and its
/// prefetches start at `prefetches`. If it goes among the parameters, `variant` gets its size.
void finish_spliced(LaunchImage& image, const ptx::SplicedValues& values, Prologue prologue,
                    std::size_t prefetches, bool in_parameters, ptx::Variant& variant);

}  // namespace fatkernel
