// How far a launch's pointers may move with no new look at its footprint.
#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <vector>

#include "harness/import/cuda_graph/graph_mix.hpp"

namespace fatkernel {

/// A pointer may move within its buffer or allocation if no task that the plan does not keep apart
/// from its own uses any of that. This holds while every other task keeps its effects, or moves its
/// pointers likewise.
class PointerLeeway {
 public:
  /// Whether two tasks' blocks may run in any order, unless their footprints say otherwise.
  using MayMeet = std::function<bool(TaskId, TaskId)>;

  /// The graph must outlive it.
  PointerLeeway(const GraphMix& graph, MayMeet may_meet);

  /// Whether the task's footprint is as it was with these arguments, apart from such moves.
  bool allows(TaskId task, std::span<const std::byte> arguments);

 private:
  struct Home {
    TaskId task;
    std::size_t pointer;  // Of the footprint.
    AddressRange range;
    bool writes;
  };

  /// For each of the footprint's pointers, the values that it may take.
  [[nodiscard]] std::vector<AddressRange> find_ranges(TaskId task) const;

  const GraphMix& graph_;
  MayMeet may_meet_;
  std::vector<Home> homes_;
  std::vector<std::vector<AddressRange>> ranges_;  // For each task, found when first needed.
};

}  // namespace fatkernel
