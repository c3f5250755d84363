#include "library/graph_ends.hpp"

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <vector>

#include <fatkernel/error.hpp>

#include "harness/gpu/probes.hpp"
#include "harness/graph/graph_plans.hpp"
#include "library/graph_reader.hpp"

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

/// As CUDA will see them, once it has opened the child graphs and removed the empty nodes.
std::size_t count_working_ends(std::vector<cudaGraphNode_t> ends) {
  std::size_t total = 0;
  for (std::size_t next = 0; next < ends.size(); ++next) {
    cudaGraphNodeType type{};
    check(cudaGraphNodeGetType(ends[next], &type), "reading a node's type");
    std::size_t count = 1;
    if (type == cudaGraphNodeTypeGraph) {
      cudaGraph_t child = nullptr;
      check(cudaGraphChildGraphNodeGetGraph(ends[next], &child), "reading a child graph");
      std::ranges::copy(ends_of(child), std::back_inserter(ends));
      count = 0;
    } else if (type == cudaGraphNodeTypeEmpty) {
      check(cudaGraphNodeGetDependencies(ends[next], nullptr, nullptr, &count), "counting edges");
    }
    total += count;
  }
  return total;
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
