#pragma once

#include <cstddef>
#include <span>

#include "harness/import/cuda_graph/effects.hpp"
#include "harness/model/dependencies.hpp"

namespace fatkernel {

/// Time and memory grow with the square of the nodes, up to a few seconds and 256 MiB here.
inline constexpr std::size_t max_reordered_nodes = 32768;

/// The fewest edges that keep two nodes in order wherever `given` has them in order, directly or
/// not, and their effects conflict. Nodes that `given` leaves unordered stay so.
Dependencies needed_edges(const Dependencies& given, std::span<const Effects> effects);

}  // namespace fatkernel
