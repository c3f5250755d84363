#pragma once

#include "harness/plan/task_analysis.hpp"

namespace fatkernel {

/// A rough time for a plan, by the problem's objective, in time linear in its tasks and edges. It
/// sees launch gaps, the critical path, the GPU's total work and lost occupancy, but not where
/// blocks land or what the caches hold. It is meant for ranking plans, and is never reported as a
/// measurement.
double modelled_us(const TaskAnalysis& analysis, const Plan& plan);

}  // namespace fatkernel
