// Plans whose result is a CUDA graph that someone else instantiates, perhaps several times. Such a
// plan has no atomic work queue, whose counters two instances that run at once would share.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "harness/import/cuda_graph/graph_mix.hpp"
#include "harness/plan/strategy.hpp"
#include "harness/report/plan_json.hpp"

namespace fatkernel {

/// The graph's own launches and edges.
Plan plan_as_given(const GraphMix& graph);

/// What tuning chooses from: graphs that need no flag, stream or partition of their own, and that
/// put nothing behind a task that may be waiting for it.
std::vector<Plan> plan_for_tuning(const GraphMix& graph, const Problem& problem);

/// The same for a framework's graph. Where that has kernels without PTX, these are only the plans
/// by the critical path, since assembling the others' fat kernels would take minutes.
std::vector<Plan> plan_for_framework(const GraphMix& graph, const Problem& problem);

// When nothing may be run, a change must gain whatever the estimates get wrong.

/// `problem` is the graph's mix with its needed edges. Each plan rewrites only kernels that are
/// known to be short, and puts nothing behind a task that may be waiting for it.
std::vector<Plan> propose_untuned(const GraphMix& graph, const Problem& problem);

/// The best of those by the model, if it is clearly ahead of the graph as given in every scenario.
std::optional<Plan> plan_by_model(const GraphMix& graph, const Problem& problem);
/// Over the graph as given, if all tasks are as estimated and those that are not known are short.
double modelled_saving_us(const GraphMix& graph, const Problem& problem, const Plan& plan);

/// For each task, why none of those plans would rewrite it though it can be. Empty if one might.
std::vector<std::string> reasons_to_keep(const GraphMix& graph, const Problem& problem);

/// A graph's plan as GraphOptions::save_plan writes it and load_plan reads it.
SavedPlan describe_graph_plan(const std::string& name, const GraphMix& graph, const Plan& plan);

/// The saved plan, with a grid for each level of each work queue. Throws InputError if it was made
/// for another graph or is unsound.
///
/// A plan from an earlier analysis may have dropped an edge, fused a kernel that must now stay, or
/// put work behind a node that might wait for it. The graph then needs a new plan, and this gives
/// nothing.
std::optional<Plan> adopt_plan(SavedPlan saved, const std::string& name, const GraphMix& graph,
                               const Problem& problem);

}  // namespace fatkernel
