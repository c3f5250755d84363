// Running tasks one by one never ends if one waits through memory for a later one. This finds such
// a task without hanging.
#pragma once

#include <optional>
#include <span>

#include "harness/runtime/executor.hpp"

namespace fatkernel {

/// A task that does not end when all run one by one in this order. `whole` runs them side by side,
/// which shows how long one may take. It overwrites the buffers, and launches only graphs.
std::optional<TaskId> find_stuck_task(const MixMemory& memory, const DeviceCode& code,
                                      std::span<const TaskId> order, const Enqueue& whole);

}  // namespace fatkernel
