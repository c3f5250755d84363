#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <vector>

#include <cuda_runtime_api.h>

#include <fatkernel/detail/launcher.hpp>

#include "harness/model/dependencies.hpp"
#include "harness/model/fusion_costs.hpp"
#include "harness/model/mix.hpp"
#include "harness/model/plan.hpp"
#include "harness/model/prologue.hpp"

namespace fatkernel {

/// `parameter` may hold any number of the kernel's parameters.
struct Launch : detail::Launch {
  std::vector<std::size_t> parameter_offsets = {0};
  bool cooperative = false;
  bool may_pad = true;  ///< Not if the kernel would notice more dynamic shared memory.
};

/// Queues work on a stream and does nothing else, so it can be captured. It owns what it needs.
using Enqueue = std::function<void(cudaStream_t)>;

/// Turns kernels' names into code that runs, alone or fused, traced or not.
class Fuser : public FusionCosts {
 public:
  [[nodiscard]] virtual Launch alone(const BoundLaunch& task, Prologue prologue) const = 0;

  /// Runs `tasks` in the form that `step` asks for. `order` has the edges among them, and is empty
  /// for a grid. Requires that `fusion_cost` accepts the kernels, and that all or none are traced.
  [[nodiscard]] virtual Launch fused(std::span<const BoundLaunch> tasks, const Step& step,
                                     const Dependencies& order, Prologue prologue) const = 0;

  /// The time spent so far on making machine code. It is no part of a tuner's budget, or the plan
  /// that wins would depend on what was cached.
  [[nodiscard]] virtual double assembling_seconds() const { return 0; }
};

}  // namespace fatkernel
