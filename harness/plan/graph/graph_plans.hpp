// Plans whose result is a CUDA graph that someone else instantiates, perhaps several times. Such a
// plan has no atomic work queue, whose counters two instances that run at once would share.
#pragma once

#include <vector>

#include "harness/import/cuda_graph/graph_mix.hpp"
#include "harness/plan/strategy.hpp"

namespace fatkernel {

/// The graph's own launches and edges.
Plan plan_as_given(const GraphMix& graph);

/// What tuning chooses from: graphs that need no flag, stream or partition of their own, and that
/// put nothing behind a task that may be waiting for it.
std::vector<Plan> plan_for_tuning(const GraphMix& graph, const Problem& problem);

}  // namespace fatkernel
