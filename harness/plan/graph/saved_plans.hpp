// A graph's plan as GraphOptions::save_plan writes it and load_plan reads it.
#pragma once

#include <optional>
#include <string>

#include "harness/import/cuda_graph/graph_mix.hpp"
#include "harness/plan/strategy.hpp"
#include "harness/report/plan_json.hpp"

namespace fatkernel {

SavedPlan describe_graph_plan(const std::string& name, const GraphMix& graph, const Plan& plan);

/// The saved plan, with a grid for each level of each work queue. Throws InputError if it was made
/// for another graph or is unsound.
///
/// A plan from an earlier analysis may have dropped an edge or fused a kernel that must now stay.
/// The graph then needs a new plan, and this gives nothing.
std::optional<Plan> adopt_plan(SavedPlan saved, const std::string& name, const GraphMix& graph,
                               const Problem& problem);

}  // namespace fatkernel
