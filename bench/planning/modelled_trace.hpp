#pragma once

#include "harness/model/trace.hpp"
#include "harness/plan/strategy.hpp"

namespace fatkernel::bench {

/// A made-up trace with the size and order of a real one: every block takes 2 us on the next SM,
/// once that is free and the task's inputs are written. It says nothing of how fast the plan is.
Trace modelled_trace(const Problem& problem, const Plan& plan);

}  // namespace fatkernel::bench
