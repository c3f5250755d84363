#pragma once

#include "harness/plan/strategy.hpp"

namespace fatkernel {

/// Throws InputError, naming the step and the cause, unless the plan runs each task once, keeps
/// every edge and stays within the device's and the fuser's limits. An edge between two lanes
/// counts as kept if the later lane waits directly for the earlier one, at that step or before.
void check_plan(const Problem& problem, const Plan& plan);

}  // namespace fatkernel
