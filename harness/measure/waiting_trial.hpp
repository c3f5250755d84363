// Measuring runs tasks one by one and in many orders, which never ends if a task waits through
// memory for one that no edge orders before it. This finds such a task without hanging.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "harness/model/dependencies.hpp"
#include "harness/runtime/executor.hpp"
#include "harness/runtime/graph_launches_only.hpp"

namespace fatkernel {

/// It overwrites the buffers, and launches only graphs.
class WaitingTrial {
 public:
  /// `whole` runs the tasks side by side, which shows how long one may take.
  WaitingTrial(const MixMemory& memory, const DeviceCode& code, const Enqueue& whole);

  /// A task that does not end when all run one by one in this order.
  [[nodiscard]] std::optional<TaskId> stuck_in(std::span<const TaskId> order) const;
  /// One of `waiters` that does not end after just its ancestors, or when the tasks run one by one
  /// in their own order or level by level.
  [[nodiscard]] std::optional<TaskId> find_waiting(const std::vector<TaskId>& waiters) const;

 private:
  [[nodiscard]] std::optional<TaskId> first_stuck(std::span<const TaskId> order, TaskId last) const;

  GraphLaunchesOnly graphs_only_;
  const MixMemory& memory_;
  Dependencies dependencies_;
  Dependencies full_edges_;
  Stream stream_ = make_stream();
  std::vector<Enqueue> tasks_;
  double patience_seconds_ = 0;
};

}  // namespace fatkernel
