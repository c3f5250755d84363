// Reads and repeats the nodes of someone else's graph. Kernel nodes are read through the driver,
// which also knows those that libraries launch.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include <cuda.h>

#include "harness/model/mix.hpp"
#include "harness/runtime/runtime.hpp"

namespace fatkernel {

Graph clone(cudaGraph_t graph);
GraphNodes nodes_of(cudaGraph_t graph);
CUgraphNodeType type_of(cudaGraphNode_t node);
cudaGraph_t child_of(cudaGraphNode_t node);
/// The node owns the arguments that these point to.
CUDA_KERNEL_NODE_PARAMS parameters_of(cudaGraphNode_t node);
/// An attribute that this GPU or driver lacks cannot have been set, and reads as zeros.
CUlaunchAttribute attribute_of(cudaGraphNode_t node, CUlaunchAttributeID id);

struct BindingAttribute {
  CUlaunchAttribute attribute;
  const char* why_as_given;
  bool needs_whole_gpu;
};

/// A kernel node's attributes that are set and are more than hints. No fused launch honours them.
std::vector<BindingAttribute> binding_attributes(cudaGraphNode_t node);

Memcpy read_memcpy(cudaGraphNode_t node);
Memset read_memset(cudaGraphNode_t node);
std::optional<Allocation> find_allocation(std::uintptr_t address);

/// Does what the node does. The node's graph must outlive the result unchanged.
ExternalWork work_of_node(cudaGraphNode_t node);

/// Launches an instance of the graph, which need not outlive the result.
Enqueue replay(cudaGraph_t graph);

/// Adds what `call` queues to a graph, behind some nodes, and returns the nodes that it ends in.
GraphNodes capture_call(const Enqueue& call, cudaGraph_t graph, const GraphNodes& after);

}  // namespace fatkernel
