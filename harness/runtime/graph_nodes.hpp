// Reads the nodes of someone else's graph. Kernel nodes are read through the driver,
// which also knows those that libraries launch.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include <cuda.h>

#include "harness/model/mix.hpp"
#include "harness/runtime/runtime.hpp"

namespace fatkernel {

Graph clone(cudaGraph_t graph);
GraphNodes nodes_of(cudaGraph_t graph);
GraphNodes awaited_by(cudaGraphNode_t node);
CUgraphNodeType type_of(cudaGraphNode_t node);
cudaGraph_t child_of(cudaGraphNode_t node);
/// The node owns the arguments that these point to.
CUDA_KERNEL_NODE_PARAMS parameters_of(cudaGraphNode_t node);
CUfunction function_of(const CUDA_KERNEL_NODE_PARAMS& parameters);
/// A function's limit on dynamic shared memory may have been lowered since the node was made: some
/// libraries set it for each launch. Raises it if so, and tells whether it did.
bool allow_shared_memory(const CUDA_KERNEL_NODE_PARAMS& parameters);

struct ParameterLayout {
  std::vector<std::size_t> offsets{}, sizes{};
  std::size_t bytes = 0;  ///< Up to the end of the last.
};
ParameterLayout layout_of_parameters(cudaGraphNode_t node);
/// `into` has the layout's size, and keeps its bytes between the parameters.
void read_arguments(const CUDA_KERNEL_NODE_PARAMS& parameters, const ParameterLayout& layout,
                    std::span<std::byte> into);

/// An attribute that this GPU or driver lacks cannot have been set, and reads as zeros.
CUlaunchAttribute attribute_of(cudaGraphNode_t node, CUlaunchAttributeID id);

struct BindingAttribute {
  CUlaunchAttribute attribute;
  const char* why_as_given;  ///< Empty if a rewritten launch can have it too.
  bool needs_whole_gpu;
};

/// A kernel node's attributes that are set and are more than hints.
std::vector<BindingAttribute> binding_attributes(cudaGraphNode_t node);

CUDA_MEMCPY3D copy_parameters_of(cudaGraphNode_t node);
cudaMemsetParams memset_parameters_of(cudaGraphNode_t node);
Memcpy read_memcpy(cudaGraphNode_t node);
Memset read_memset(cudaGraphNode_t node);
std::optional<Allocation> find_allocation(std::uintptr_t address);

/// Launches an instance of the graph, which need not outlive the result.
Enqueue replay(cudaGraph_t graph);

/// Adds what `call` queues to a graph, behind some nodes, and returns the nodes that it ends in.
GraphNodes capture_call(const Enqueue& call, cudaGraph_t graph, const GraphNodes& after);

}  // namespace fatkernel
