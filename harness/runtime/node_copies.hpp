// Repeats the nodes of someone else's graph: in another graph, in an instance or on a stream.
#pragma once

#include <cstddef>
#include <vector>

#include "harness/model/address_map.hpp"
#include "harness/runtime/graph_nodes.hpp"

namespace fatkernel {

/// What a node does, as bytes that can be compared quickly.
struct NodeValues {
  std::vector<std::byte> fixed;     ///< What an instance cannot be given anew.
  std::vector<std::byte> variable;  ///< The rest, with its addresses moved.
  /// It is a kernel that no attribute could make compute anything else. Each takes a call to read,
  /// so then only the priority is.
  bool is_plain = false;

  /// A kernel node must have that layout if its `fixed` is that of `like`. If that differs, the
  /// result is false and `variable` is not read.
  bool read(cudaGraphNode_t node, CUgraphNodeType type, const ParameterLayout& layout,
            const AddressMap& moves, const NodeValues* like);

  // These are for a kernel node.
  [[nodiscard]] std::span<const std::byte> arguments() const;
  [[nodiscard]] bool has_shape_of(const NodeValues& other) const;
  /// Sets the shape and the first arguments.
  void apply_to(KernelLaunch& launch) const;
};

/// Adds a node that does the same with its addresses moved. It must be no child graph.
cudaGraphNode_t add_copy_of(cudaGraphNode_t node, const AddressMap& moves, cudaGraph_t graph,
                            const GraphNodes& after);
/// Gives `copy`, in an instance, the `variable` values of `node`.
void patch_like(cudaGraphNode_t node, const ParameterLayout& layout, const AddressMap& moves,
                cudaGraphExec_t instance, cudaGraphNode_t copy);

/// Does what the node does. The node's graph must outlive the result unchanged.
ExternalWork work_of_node(cudaGraphNode_t node);

}  // namespace fatkernel
