#include "harness/api/node_replicas.hpp"

#include <algorithm>
#include <utility>

#include "harness/runtime/capturing.hpp"

namespace fatkernel {

void NodeReplica::follow(std::shared_ptr<const NodeReplica> earlier, cudaGraphEdgeData edge) {
  loose_edges_.push_back({std::move(earlier), edge});
}

void NodeReplica::operator()(cudaStream_t stream) {
  const Capture capture = capture_on(stream);
  if (capture.graph == nullptr) {
    if (!issue_) {
      cudaGraph_t alone = nullptr;
      check(cudaGraphCreate(&alone, 0), "creating a graph");
      const Graph owner(alone);
      add_(alone);
      issue_ = replay(alone);
    }
    issue_(stream);
    return;
  }
  latest_ = add_(capture.graph);
  latest_capture_ = capture.id;
  std::vector<cudaGraphNode_t> ends = {latest_};
  for (cudaGraphNode_t earlier : capture.ends) {
    const auto loose = std::ranges::find_if(loose_edges_, [&](const LooseEdge& edge) {
      return edge.from->latest_ == earlier && edge.from->latest_capture_ == capture.id;
    });
    const bool is_loose = loose != loose_edges_.end();
    check(cudaGraphAddDependencies(capture.graph, &earlier, &latest_,
                                   is_loose ? &loose->data : nullptr, 1),
          "adding an edge");
    // A plan takes a step's end for the end of all that it waited for.
    if (is_loose) ends.push_back(earlier);
  }
  continue_capture_from(stream, std::move(ends));
}

}  // namespace fatkernel
