#include <algorithm>
#include <iterator>
#include <set>

#include <fatkernel/graph.hpp>

#include "harness/runtime/graph_nodes.hpp"

namespace fatkernel {
namespace {

struct CaptureState {
  explicit CaptureState(cudaStream_t stream) {
    cudaStreamCaptureStatus status{};
    cudaGraph_t graph = nullptr;
    const cudaGraphNode_t* first = nullptr;
    const cudaGraphEdgeData* kinds = nullptr;
    std::size_t count = 0;
    check(cudaStreamGetCaptureInfo(stream, &status, nullptr, &graph, &first, &kinds, &count),
          "reading a capture");
    if (status != cudaStreamCaptureStatusActive) {
      throw InputError(
          "captured_nodes needs a stream that is being captured, and whose capture is valid");
    }
    ends.assign(first, first + count);
    nodes = nodes_of(graph);
  }

  GraphNodes ends;
  GraphNodes nodes;
};

}  // namespace

GraphNodes captured_nodes(cudaStream_t stream, const std::function<void()>& queue) {
  const CaptureState before(stream);
  queue();
  const CaptureState after(stream);
  // CUDA lists old nodes first, though it does not promise to.
  const auto [old, rest] = std::ranges::mismatch(before.nodes, after.nodes);
  std::set<cudaGraphNode_t> fresh(rest, after.nodes.end());
  std::for_each(old, before.nodes.end(), [&](cudaGraphNode_t node) { fresh.erase(node); });
  // Other threads may have added nodes to the same capture, on other streams.
  GraphNodes added;
  for (GraphNodes pending = after.ends; !pending.empty();) {
    cudaGraphNode_t node = pending.back();
    pending.pop_back();
    if (fresh.erase(node) == 0) continue;
    added.push_back(node);
    std::ranges::copy(awaited_by(node), std::back_inserter(pending));
  }
  return {added.rbegin(), added.rend()};
}

}  // namespace fatkernel
