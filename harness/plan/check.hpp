#pragma once

#include "harness/plan/strategy.hpp"

namespace fatkernel {

/// Throws InputError, naming the step and the cause, unless the plan is well formed, runs each task
/// once and keeps every edge. An edge between two lanes counts as kept if the later lane waits
/// directly for the earlier one, at that step or before.
void check_order(const Mix& mix, const Dependencies& dependencies, const Plan& plan);

/// The same, and the plan must stay within the device's and the code's limits.
void check_plan(const Problem& problem, const Plan& plan);

}  // namespace fatkernel
