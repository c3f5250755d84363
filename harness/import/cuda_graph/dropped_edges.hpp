#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "harness/import/cuda_graph/effects.hpp"

namespace fatkernel {

/// The pairs of tasks that a graph ordered, directly or not, and that its needed edges do not.
class DroppedEdges {
 public:
  DroppedEdges(const Dependencies& given, const Dependencies& needed);

  [[nodiscard]] bool has_any(TaskId task) const { return has_any_[task]; }

  [[nodiscard]] bool has(TaskId one, TaskId other) const;

  /// One of the `changed` tasks, and a task with which it would have to keep its order if each had
  /// these effects.
  [[nodiscard]] std::optional<std::pair<TaskId, TaskId>> find_conflict(
      const std::vector<bool>& changed, std::span<const Effects* const> effects) const;

 private:
  std::vector<std::vector<std::uint64_t>> partners_;  // A bit for each task.
  std::vector<bool> has_any_;
};

}  // namespace fatkernel
