// A graph's nodes and edges, with its child graphs in their places.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <cuda.h>
#include <cuda_runtime_api.h>

#include "harness/model/mix.hpp"

namespace fatkernel {

/// A child graph's node becomes an empty one before its contents, and another stands after them.
struct FlatGraph {
  struct Node {
    cudaGraphNode_t handle;  ///< Null for the end of a child graph.
    CUgraphNodeType type;
    bool is_nested;
  };
  struct Edge {
    std::uint32_t from, to;
    std::uint8_t from_port, to_port, type;

    friend auto operator<=>(const Edge&, const Edge&) = default;
  };

  explicit FlatGraph(cudaGraph_t graph);

  std::vector<Node> nodes;
  std::vector<Edge> edges;  ///< Sorted.
};

/// The edges of one graph, as CUDA lists and takes them.
struct GraphEdges {
  explicit GraphEdges(cudaGraph_t graph);

  std::vector<cudaGraphNode_t> from, to;
  std::vector<cudaGraphEdgeData> data;
};

/// Why the node cannot be copied to another graph of the current context, as in "a conditional
/// node". Null if it can, or allocates or frees.
const char* why_fixed(const FlatGraph::Node& node);

/// What a graph allocates for itself.
struct GraphAllocations {
  struct Lifetime {
    std::size_t allocation = 0, free = 0;  ///< Indices into FlatGraph::nodes.
    AddressRange range{};
  };

  explicit GraphAllocations(const FlatGraph& graph);

  std::vector<Lifetime> lifetimes;
  std::vector<AddressRange> blocks;  ///< Those that overlap or touch as one, ascending.
  cudaMemPoolProps properties{};     ///< Of all.
  bool has_any = false;
  /// Why another graph could not make them anew, as in "an allocation that it does not free".
  std::string obstacle;
};

}  // namespace fatkernel
