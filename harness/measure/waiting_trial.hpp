// Measuring runs tasks one by one and in many orders, which never ends if a task waits through
// memory for one that no edge orders before it. This finds such a task without hanging.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "harness/runtime/executor.hpp"

namespace fatkernel {

/// One of `waiters` that does not end after just its ancestors, or when the tasks run one by one in
/// their own order or level by level. `whole` runs them side by side. It overwrites the buffers and
/// launches only graphs, and runs nothing unless some waiter has other work beside it.
std::optional<TaskId> find_waiting_task(const Mix& mix, const DeviceCode& code,
                                        const std::vector<TaskId>& waiters,
                                        const std::function<Enqueue(const MixMemory&)>& whole);

}  // namespace fatkernel
