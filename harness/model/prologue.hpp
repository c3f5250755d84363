// What a launch takes beside its kernels' arguments: a prologue, and where to record its blocks.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "harness/model/mix.hpp"
#include "harness/model/plan.hpp"

namespace fatkernel {

/// An input that is worth fetching ahead. Block i asks L2 for its i-th slice, which is the part
/// that it will read if the kernel walks the input in order. If not, the task's blocks still cover
/// it together.
struct alignas(16) Prefetch {
  const std::byte* address;  ///< Like the sizes, a multiple of 16.
  std::uint32_t slice_bytes;
  std::uint32_t bytes;  ///< 0 for none.
};

inline constexpr std::size_t prefetches_per_task = 4;

/// What a block does while it may not yet run its body. All of it needs sm_90, and it is all zeros
/// for an ordinary launch. The flags are a kernel's half of programmatic dependent launch.
struct Prologue {
  const Prefetch* prefetches;  ///< Null, or `prefetches_per_task` for each task of the launch.
  bool release_first;          ///< The next launch may start once all of this one's blocks have.
  bool wait_first;             ///< Bodies wait for the previous launch to end.
  bool wait_last;              ///< Bodies do not wait, but this launch ends after the previous one.

  [[nodiscard]] bool empty() const {
    return prefetches == nullptr && !release_first && !wait_first && !wait_last;
  }
};

/// Each step's part in starting the next one on its lane, and in waiting for the previous one.
std::vector<Prologue> prologues_of(const Plan& plan);

/// A Prefetch in a buffer that is aligned to 16 bytes.
struct PlannedPrefetch {
  BufferId buffer = 0;
  std::size_t offset_bytes = 0;
  std::uint32_t slice_bytes = 0;
  std::uint32_t bytes = 0;  ///< 0 for none.
};

/// `prefetches_per_task` for each of the step's tasks. A block that waits takes the two largest
/// inputs that no task writes; `written` is from `written_buffers`. A coarsened one fetches for its
/// later turns, when any input is ready.
std::vector<PlannedPrefetch> plan_prefetches(const Mix& mix, const Step& step,
                                             const std::vector<bool>& written);

/// What a traced block writes. Times are readings of %globaltimer.
struct BlockRecord {
  unsigned long long start_ns;  // The type that atomicMax takes.
  unsigned long long end_ns;
  unsigned sm;
};

/// A kernel launch whose arguments hold real addresses.
struct BoundLaunch {
  const KernelLaunch* launch;
  std::vector<std::byte> arguments;
  BlockRecord* records;  ///< One per block for a traced launch, and otherwise null.
};

}  // namespace fatkernel
