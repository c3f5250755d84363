// What was done with a graph, in words.
#pragma once

#include <span>
#include <string>
#include <vector>

#include <fatkernel/graph.hpp>

#include "harness/graph/graph_mix.hpp"

namespace fatkernel {

/// Sentences on the edges that could go, on those that had to stay, and on the kernels that cannot
/// be fused, with their remedies. `planned` is the graph's mix as the planner had it.
std::vector<std::string> describe_limits(const GraphMix& graph, const Mix& planned);

/// A headline from the account's other fields, and then `lines`.
std::string format_account(const std::string& name, const Account& account,
                           std::span<const std::string> lines);

}  // namespace fatkernel
