#include "harness/api/graph_ends.hpp"

#include <cstddef>
#include <set>
#include <vector>

#include <fatkernel/error.hpp>

#include "harness/api/graph_reader.hpp"
#include "harness/plan/graph/graph_model.hpp"
#include "harness/runtime/empty_kernel.hpp"

namespace fatkernel {
namespace {

std::vector<cudaGraphNode_t> ends_of(cudaGraph_t graph) {
  std::vector<cudaGraphNode_t> nodes = nodes_of(graph);
  std::erase_if(nodes, [](cudaGraphNode_t node) {
    std::size_t count = 0;
    check(cudaGraphNodeGetDependentNodes(node, nullptr, nullptr, &count), "counting edges");
    return count > 0;
  });
  return nodes;
}

std::vector<cudaGraphNode_t> nodes_before(cudaGraphNode_t node) {
  std::size_t count = 0;
  check(cudaGraphNodeGetDependencies(node, nullptr, nullptr, &count), "counting edges");
  std::vector<cudaGraphNode_t> nodes(count);
  if (count == 0) return nodes;
  std::vector<cudaGraphEdgeData> edges(count);
  check(cudaGraphNodeGetDependencies(node, nodes.data(), edges.data(), &count), "listing edges");
  return nodes;
}

/// As CUDA will see them, once it has opened the child graphs and removed the empty nodes.
std::size_t count_working_ends(std::vector<cudaGraphNode_t> pending) {
  std::set<cudaGraphNode_t> seen;
  std::size_t count = 0;
  while (!pending.empty()) {
    cudaGraphNode_t node = pending.back();
    pending.pop_back();
    if (!seen.insert(node).second) continue;
    cudaGraphNodeType type{};
    check(cudaGraphNodeGetType(node, &type), "reading a node's type");
    std::vector<cudaGraphNode_t> instead;
    if (type == cudaGraphNodeTypeGraph) {
      cudaGraph_t child = nullptr;
      check(cudaGraphChildGraphNodeGetGraph(node, &child), "reading a child graph");
      instead = ends_of(child);
    } else if (type != cudaGraphNodeTypeEmpty) {
      ++count;
      continue;
    }
    if (instead.empty()) instead = nodes_before(node);
    pending.insert(pending.end(), instead.begin(), instead.end());
  }
  return count;
}

}  // namespace

bool join_ends(cudaGraph_t graph) {
  const std::vector<cudaGraphNode_t> ends = ends_of(graph);
  if (count_working_ends(ends) <= most_loose_ends) return false;
  const cudaKernelNodeParams kernel = empty_kernel_node();
  cudaGraphNode_t node = nullptr;
  check(cudaGraphAddKernelNode(&node, graph, ends.data(), ends.size(), &kernel),
        "joining a graph's ends");
  return true;
}

}  // namespace fatkernel
