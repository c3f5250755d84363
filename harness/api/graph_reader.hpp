// Asks CUDA what a graph holds.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <cuda_runtime_api.h>

#include "harness/import/cuda_graph/snapshot.hpp"
#include "harness/runtime/graph_nodes.hpp"

namespace fatkernel {

/// A node of the graph or its children that cannot be carried over, as in "an allocation node".
/// Empty if there is none.
std::string find_obstacle(cudaGraph_t graph);

/// The graph must have no obstacle, and must outlive the result unchanged. The nodes are in running
/// order.
GraphSnapshot read_graph(cudaGraph_t graph);

}  // namespace fatkernel
