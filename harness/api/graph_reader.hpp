// Asks CUDA what a graph's nodes do.
#pragma once

#include <optional>
#include <span>
#include <string>

#include <fatkernel/graph.hpp>

#include "harness/api/flat_graph.hpp"
#include "harness/api/framework.hpp"
#include "harness/import/cuda_graph/snapshot.hpp"
#include "harness/model/address_map.hpp"

namespace fatkernel {

/// The graph must outlive the result unchanged. The nodes are in running order, and their addresses
/// are moved. Throws InputError for a declaration that cannot be right.
GraphSnapshot read_graph(const FlatGraph& graph, const GraphAllocations& allocations,
                         const AddressMap& moves, std::span<const Declaration> declarations,
                         const Framework* framework = nullptr);

/// The work of a memset or a copy node.
Task::Work read_transfer(const FlatGraph::Node& node, const AddressMap& moves);

/// A __device__ or __constant__ variable of the module of a kernel node's function.
std::optional<AddressRange> find_variable(cudaGraphNode_t node, const std::string& name);

}  // namespace fatkernel
