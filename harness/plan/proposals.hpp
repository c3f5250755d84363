#pragma once

#include <functional>

#include "harness/plan/task_analysis.hpp"

namespace fatkernel {

/// Offers the planner's own plans, one at a time so that they need not all be kept. If
/// `with_variants` is false it leaves out those that only a measurement could tell apart.
void propose_plans(const TaskAnalysis& analysis, bool with_variants,
                   const std::function<void(Plan)>& offer);

}  // namespace fatkernel
