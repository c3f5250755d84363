// Reads kernel nodes through the driver, which also knows those that libraries launch.
#pragma once

#include <cstddef>
#include <map>
#include <vector>

#include <cuda.h>

#include "harness/api/node_replicas.hpp"
#include "harness/import/cuda_graph/snapshot.hpp"

namespace fatkernel {

/// Why the node cannot stand in another graph of the current context, or else null.
const char* find_kernel_obstacle(cudaGraphNode_t node);

class KernelReader {
 public:
  /// Fills in what `into` has for a kernel, short of `as_given`.
  NodeReplica read(cudaGraphNode_t node, GraphNode& into);

  /// Those that the nodes' `kernel` stands for.
  [[nodiscard]] const std::vector<LoadedKernel>& kernels() const { return kernels_; }

 private:
  std::size_t number_of(CUfunction function, cudaGraphNode_t node);
  [[nodiscard]] std::vector<std::byte> arguments_of(const CUDA_KERNEL_NODE_PARAMS& node,
                                                    std::size_t kernel) const;

  std::map<CUfunction, std::size_t> numbers_;
  std::vector<LoadedKernel> kernels_;
  std::vector<std::vector<std::size_t>> parameter_sizes_;  // Of each kernel.
};

}  // namespace fatkernel
