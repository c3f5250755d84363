// Small changes to a plan whose effect only a measurement can tell, since it comes from where the
// hardware then places the blocks.
#pragma once

#include <functional>
#include <vector>

#include "harness/plan/task_analysis.hpp"

namespace fatkernel {

using Mutation = std::function<void(Plan&)>;

/// Each changes one setting of all the steps that are alike. They keep `plan` valid, in any number
/// and order. The analysis must outlive them.
std::vector<Mutation> mutations_for(const TaskAnalysis& analysis, const Plan& plan);

}  // namespace fatkernel
