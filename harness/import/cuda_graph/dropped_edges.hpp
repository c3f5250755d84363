#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "harness/import/cuda_graph/effects.hpp"

namespace fatkernel {

/// The pairs of tasks that a graph ordered, directly or not, and that its needed edges do not.
class DroppedEdges {
 public:
  DroppedEdges(const Dependencies& given, const Dependencies& needed);

  /// A task of those with which `task` would have to keep its order if each had these effects.
  [[nodiscard]] std::optional<TaskId> find_conflict(TaskId task,
                                                    std::span<const Effects* const> effects) const;

 private:
  std::vector<std::vector<std::uint64_t>> partners_;  // A bit for each task.
};

}  // namespace fatkernel
