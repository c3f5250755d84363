// Does again what a node of someone's graph does: on a stream, or as a node of a captured graph.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include <cuda_runtime_api.h>

#include "harness/runtime/executor.hpp"

namespace fatkernel {

/// The node's own graph must outlive it.
class NodeReplica {
 public:
  /// Adds a node like the original, with no edges, and returns it.
  using Add = std::function<cudaGraphNode_t(cudaGraph_t)>;

  /// `issue` does the work on a stream. Without it, a graph of the one node is launched there.
  NodeReplica(Add add, Enqueue issue) : add_(std::move(add)), issue_(std::move(issue)) {}

  /// Keeps an edge of another kind than "after the end", wherever a plan has both as they were
  /// given and next to each other. Elsewhere the edge is a full one, which is always safe.
  void follow(std::shared_ptr<const NodeReplica> earlier, cudaGraphEdgeData edge);

  void operator()(cudaStream_t stream);

 private:
  struct LooseEdge {
    std::shared_ptr<const NodeReplica> from;
    cudaGraphEdgeData data;
  };

  Add add_;
  Enqueue issue_;
  std::vector<LooseEdge> loose_edges_;
  cudaGraphNode_t latest_ = nullptr;
  unsigned long long latest_capture_ = 0;
};

}  // namespace fatkernel
