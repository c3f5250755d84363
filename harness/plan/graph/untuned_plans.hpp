// Plans a graph when nothing may be run. A change must gain whatever the estimates get wrong.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "harness/import/cuda_graph/graph_mix.hpp"
#include "harness/plan/strategy.hpp"

namespace fatkernel {

/// `problem` is the graph's mix with its needed edges. Each plan rewrites only kernels that are
/// known to be short, and puts nothing behind a task that may be waiting for it.
std::vector<Plan> propose_untuned(const GraphMix& graph, const Problem& problem);

/// The best of those by the model, if it is clearly ahead of the graph as given in every scenario.
std::optional<Plan> plan_by_model(const GraphMix& graph, const Problem& problem);

/// For each task, why none of those plans would rewrite it though it can be. Empty if one might.
std::vector<std::string> reasons_to_keep(const GraphMix& graph, const Problem& problem);

}  // namespace fatkernel
