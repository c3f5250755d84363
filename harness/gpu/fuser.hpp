#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <vector>

#include <cuda_runtime_api.h>

#include <fatkernel/dispatch.hpp>

#include "harness/model/fusion_costs.hpp"
#include "harness/model/mix.hpp"

namespace fatkernel {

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

/// Queues work on a stream and does nothing else, so it can be captured. It owns what it needs.
using Enqueue = std::function<void(cudaStream_t)>;

/// Turns kernels' names into code that runs, alone or fused, traced or not.
class Fuser : public FusionCosts {
 public:
  [[nodiscard]] virtual Enqueue alone(const BoundLaunch& task) const = 0;

  /// Requires that `quote` accepts the tasks' kernels, and that all or none of them are traced.
  [[nodiscard]] virtual Enqueue fused(std::span<const BoundLaunch> tasks,
                                      Dispatch dispatch) const = 0;
};

}  // namespace fatkernel
