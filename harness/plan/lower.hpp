// From a Plan to an Executable. It makes no CUDA call.
#pragma once

#include <cstddef>
#include <vector>

#include "harness/model/backend.hpp"
#include "harness/model/executable.hpp"
#include "harness/model/plan.hpp"

namespace fatkernel {

struct LoweringOptions {
  bool as_graph = false;  ///< Even if the plan is one for streams.
  /// Kernels write a BlockRecord for each of `traced_blocks`, in task order, to one buffer after
  /// the mix's own.
  bool traced = false;
  /// Step i records events 2i and 2i + 1 around its work, unless its blocks can be traced.
  bool records_events = false;
  /// Grids carry their tables among their parameters, so a graph needs no memory beside its nodes.
  /// A step whose table is too large for that becomes several launches, on up to 8 branches.
  bool self_contained = false;
};

/// The plan must have passed `check_plan`, and the back end must outlive the result. An external
/// node's row is its task.
Executable lower(const Mix& mix, const Plan& plan, const Backend& backend,
                 LoweringOptions options = {});

/// A Prefetch in a buffer that is aligned to 16 bytes.
struct PlannedPrefetch {
  Executable::Address address{};
  std::uint32_t slice_bytes = 0;
  std::uint32_t bytes = 0;
};

/// Up to `prefetches_per_task` for one of a step's tasks. A block that waits takes the two largest
/// inputs that no task writes; `written` is from `written_buffers`. A coarsened block fetches for
/// its later turns, when any input is ready.
std::vector<PlannedPrefetch> plan_prefetches(const Mix& mix, const Step& step, TaskId task,
                                             const std::vector<bool>& written);

}  // namespace fatkernel
