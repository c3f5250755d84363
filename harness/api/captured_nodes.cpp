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
    check(cudaGraphGetNodes(graph, nullptr, &nodes), "counting a graph's nodes");
  }

  GraphNodes ends;
  std::size_t nodes = 0;
};

GraphNodes awaited_by(cudaGraphNode_t node) {
  std::size_t count = 0;
  check(cudaGraphNodeGetDependencies(node, nullptr, nullptr, &count), "counting a node's edges");
  GraphNodes earlier(count);
  std::vector<cudaGraphEdgeData> kinds(count);
  if (count > 0) {
    check(cudaGraphNodeGetDependencies(node, earlier.data(), kinds.data(), &count),
          "listing a node's edges");
  }
  return earlier;
}

}  // namespace

// Listing all the graph's nodes in each call would take quadratic time, so it walks back.
GraphNodes captured_nodes(cudaStream_t stream, const std::function<void()>& queue) {
  const CaptureState before(stream);
  queue();
  const CaptureState after(stream);
  std::set<cudaGraphNode_t> seen(before.ends.begin(), before.ends.end());
  GraphNodes added;
  for (GraphNodes pending = after.ends; !pending.empty();) {
    cudaGraphNode_t node = pending.back();
    pending.pop_back();
    if (!seen.insert(node).second) continue;
    added.push_back(node);
    std::ranges::copy(awaited_by(node), std::back_inserter(pending));
    if (added.size() > after.nodes - before.nodes) {
      throw InputError(
          "the stream waited for earlier work of another inside captured_nodes; make it wait "
          "before the call");
    }
  }
  return {added.rbegin(), added.rend()};
}

}  // namespace fatkernel
