// Plans whose result is a CUDA graph that someone else instantiates.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "harness/fuse/program.hpp"
#include "harness/graph/graph_mix.hpp"
#include "harness/plan/strategy.hpp"

namespace fatkernel {

/// A graph that owns resources is slower for each node that it ends in. Past this many, it is
/// cheaper to have one more kernel wait for them all.
inline constexpr std::size_t most_loose_ends = 3;

/// The modelled time that owning its resources adds to each run of the plan's graph.
double owning_us(const Plan& plan);

/// The graph's own launches and edges.
Plan plan_as_given(const GraphMix& graph);

/// `auto`'s candidates, as graphs that need no flag, stream or partition of their own.
std::vector<Plan> plan_for_export(const Problem& problem);

/// The same mix, but kernels that may hold the whole GPU for long are kept as given: only a
/// measurement could show that they gain. A plan for it is one for `mix`.
Mix without_large_kernels(Mix mix, const PtxProgram& program, const DeviceSpec& device);

/// The plan that the cost model rates best, if it is clearly ahead of `as_given` even with
/// `owning_us`. Nothing is known of how long a LibraryCall takes, so no plan may put more of them
/// in a row.
std::optional<Plan> plan_by_model(const Problem& problem, const Plan& as_given);

}  // namespace fatkernel
