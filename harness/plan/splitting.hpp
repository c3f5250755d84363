// Ways to mend a saved plan by turning some of its launches into several.
#pragma once

#include "harness/plan/strategy.hpp"

namespace fatkernel {

/// In both, the plan must have passed `check_order`.
///
/// The same plan with a grid for each level of each work queue.
Plan without_queues(const Plan& plan, const Dependencies& dependencies);

/// The same plan, in which a kernel that might round differently once rewritten runs as it is.
Plan with_exact_rounding(const Plan& plan, const Problem& problem);

}  // namespace fatkernel
