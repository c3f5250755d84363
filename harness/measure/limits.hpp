// Diagnoses a plan that has been timed and traced, and tries the remedy that a launch can apply.
#pragma once

#include <functional>

#include "harness/measure/comparison.hpp"
#include "harness/plan/task_analysis.hpp"

namespace fatkernel {

/// Gives the measurement its findings. It must have times and a trace, both of `plan`, which
/// `source` samples. Throws WrongResultError if the remedy's outputs are wrong.
void find_limits(const MeasurementContext& context, const TaskAnalysis& analysis, const Plan& plan,
                 const std::function<Sample()>& source, Measurement& measurement);

}  // namespace fatkernel
