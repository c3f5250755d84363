// A Plan is one way to run a Mix. It is plain data, and one executor runs them all.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include <fatkernel/dispatch.hpp>

#include "harness/model/mix.hpp"

namespace fatkernel {

using StepId = std::size_t;  ///< An index into Plan::steps.

/// One task launched alone, or several as one fat launch whose blocks stand in this order.
struct Step {
  std::vector<TaskId> tasks;
  /// A stream, or a branch of the graph. The steps of one lane run in order.
  std::size_t lane = 0;
  /// Earlier steps on other lanes that must end first.
  std::vector<StepId> after{};
  Dispatch dispatch = Dispatch::automatic;

  [[nodiscard]] bool fused() const { return tasks.size() > 1; }
  friend bool operator==(const Step&, const Step&) = default;
};

struct Plan {
  std::string summary;      ///< For people: "32 branches".
  std::vector<Step> steps;  ///< In issue order.
  bool as_graph = false;    ///< Replayed as a CUDA graph, and not issued step by step.

  friend bool operator==(const Plan&, const Plan&) = default;
};

}  // namespace fatkernel
