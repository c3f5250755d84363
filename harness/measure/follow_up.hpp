// How a study measures more than a row's usual figures, on plans that are verified and timed.
#pragma once

#include <functional>
#include <span>

#include "harness/measure/sampling.hpp"
#include "harness/measure/timer.hpp"
#include "harness/measure/verifier.hpp"
#include "harness/runtime/executor.hpp"

namespace fatkernel {

/// What a mix was measured with.
struct MeasurementContext {
  const MixMemory& memory;
  const Fuser& fuser;
  const Verifier& verifier;
  Timer& timer;
  cudaStream_t stream;
  const StoppingRule& stopping;
};

/// A strategy that has times, and the plan that it was timed with.
struct Subject {
  const Plan& plan;
  const ReadyPlan& work;
  Row& row;
};

/// Adds to the rows' extras. Each plan is verified again afterwards, and whatever else this runs it
/// must verify itself. A WrongResultError makes all the rows wrong, and an UnsupportedError skips
/// them.
using FollowUp =
    std::function<void(const MeasurementContext& context, std::span<const Subject> subjects)>;

}  // namespace fatkernel
