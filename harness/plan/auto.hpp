// How `auto` searches: it proposes plans, a model ranks them, and the tuner mutates the winner.
#pragma once

#include <functional>
#include <vector>

#include "harness/plan/task_analysis.hpp"

namespace fatkernel {

/// Offers the planner's own plans, one at a time so that they need not all be kept. If
/// `with_variants` is false it leaves out those that only a measurement could tell apart.
void propose_plans(const TaskAnalysis& analysis, bool with_variants,
                   const std::function<void(Plan)>& offer);

/// A rough time for a plan, by the problem's objective, in time linear in its tasks and edges. It
/// sees launch gaps, the critical path, the GPU's total work and lost occupancy, but not where
/// blocks land or what the caches hold. It is meant for ranking plans, and is never reported as a
/// measurement.
double modelled_us(const TaskAnalysis& analysis, const Plan& plan);

/// A small change to a plan whose effect only a measurement can tell, since it comes from where the
/// hardware then places the blocks.
using Mutation = std::function<void(Plan&)>;

/// Each changes one setting of all the steps that are alike. They keep `plan` valid, in any number
/// and order. The analysis must outlive them.
std::vector<Mutation> mutations_for(const TaskAnalysis& analysis, const Plan& plan);

}  // namespace fatkernel
