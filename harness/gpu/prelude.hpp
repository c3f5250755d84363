// What a block does while it may not yet run its body. All of it needs sm_90.
#pragma once

#include <cstddef>
#include <cstdint>

namespace fatkernel {

/// An input that no task writes. Block i asks L2 for its i-th slice, which is the part that it will
/// read if the kernel walks the input in order. If not, the task's blocks still cover it together.
struct alignas(16) Prefetch {
  const std::byte* address;  ///< Like the sizes, a multiple of 16.
  std::uint32_t slice_bytes;
  std::uint32_t bytes;  ///< 0 for none.
};

inline constexpr std::size_t prefetches_per_task = 2;

/// All zeros for an ordinary launch. The flags are a kernel's half of programmatic dependent
/// launch.
struct Prelude {
  const Prefetch* prefetches;  ///< Null, or `prefetches_per_task` for each task of the launch.
  bool release_first;          ///< The next launch may start once all of this one's blocks have.
  bool wait_first;             ///< Bodies wait for the previous launch to end.
  bool wait_last;              ///< Bodies do not wait, but this launch ends after the previous one.

  [[nodiscard]] bool empty() const {
    return prefetches == nullptr && !release_first && !wait_first && !wait_last;
  }
};

}  // namespace fatkernel
