// What was done with a graph, in words.
#pragma once

#include <span>
#include <string>
#include <vector>

#include <fatkernel/graph.hpp>

#include "harness/import/cuda_graph/graph_mix.hpp"

namespace fatkernel {

/// Sentences on the edges that could go, on those that had to stay, and on the kernels that cannot
/// be fused, with their remedies. `kept` is empty, or says for each task why the planner left it.
std::vector<std::string> describe_limits(const GraphMix& graph,
                                         std::span<const std::string> kept = {});

/// A headline from the account's other fields, and then `lines`.
std::string format_account(const std::string& name, const Account& account,
                           std::span<const std::string> lines);

}  // namespace fatkernel
