#include "harness/api/flat_graph.hpp"

#include <algorithm>
#include <map>
#include <span>
#include <utility>

#include "harness/import/cuda_graph/snapshot.hpp"
#include "harness/runtime/driver.hpp"
#include "harness/runtime/graph_nodes.hpp"
#include "harness/support/vectors.hpp"

namespace fatkernel {
namespace {

struct Place {
  cudaGraphNode_t handle;
  std::uint32_t first, last;
  bool waits = false;
  bool is_awaited = false;
};

/// `update` reads a graph at every step. The edges of a capture from one stream come in the order
/// of its nodes, and then nothing needs sorting.
class PlaceFinder {
 public:
  explicit PlaceFinder(std::vector<Place>& places) : places_(places) {}

  Place& operator()(cudaGraphNode_t handle) {
    if (last_ + 1 < places_.size() && places_[last_ + 1].handle == handle) ++last_;
    if (places_[last_].handle == handle) return places_[last_];
    if (!std::exchange(is_sorted_, true)) std::ranges::sort(places_, {}, &Place::handle);
    return *std::ranges::lower_bound(places_, handle, {}, &Place::handle);
  }

 private:
  std::vector<Place>& places_;
  std::size_t last_ = 0;
  bool is_sorted_ = false;
};

/// Returns the places of the graph's own nodes.
// NOLINTNEXTLINE(misc-no-recursion): as deep as CUDA's own walk of the child graphs.
std::vector<Place> flatten(cudaGraph_t graph, bool is_nested, FlatGraph& flat) {
  const auto add = [&](cudaGraphNode_t handle, CUgraphNodeType type) {
    flat.nodes.push_back({handle, type, is_nested});
    return static_cast<std::uint32_t>(flat.nodes.size() - 1);
  };
  std::vector<Place> places;
  for (cudaGraphNode_t handle : nodes_of(graph)) {
    const std::uint32_t first = add(handle, type_of(handle));
    places.push_back({handle, first, first});
    if (flat.nodes[first].type != CU_GRAPH_NODE_TYPE_GRAPH) continue;
    const std::vector<Place> inner = flatten(child_of(handle), true, flat);
    const std::uint32_t last = places.back().last = add(nullptr, CU_GRAPH_NODE_TYPE_EMPTY);
    if (inner.empty()) flat.edges.push_back({first, last, 0, 0, 0});
    for (const Place& place : inner) {
      if (!place.waits) flat.edges.push_back({first, place.first, 0, 0, 0});
      if (!place.is_awaited) flat.edges.push_back({place.last, last, 0, 0, 0});
    }
  }
  PlaceFinder find(places);
  const GraphEdges edges(graph);
  flat.edges.reserve(flat.edges.size() + edges.data.size());
  for (std::size_t i = 0; i < edges.data.size(); ++i) {
    find(edges.from[i]).is_awaited = true;
    const std::uint32_t from = find(edges.from[i]).last;
    Place& to = find(edges.to[i]);
    to.waits = true;
    const cudaGraphEdgeData& data = edges.data[i];
    flat.edges.push_back({from, to.first, data.from_port, data.to_port, data.type});
  }
  return places;
}

const char* why_kernel_is_fixed(cudaGraphNode_t node) {
  CUcontext current = nullptr;
  FATKERNEL_DRIVER_CALL(cuCtxGetCurrent, &current);
  if (CUcontext own = parameters_of(node).ctx; own != nullptr && own != current) {
    return "a kernel for another GPU or context than the current one";
  }
  const bool is_updatable = attribute_of(node, CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE)
                                .value.deviceUpdatableKernelNode.deviceUpdatable != 0;
  return is_updatable ? "a kernel node that the GPU may update" : nullptr;
}

}  // namespace

FlatGraph::FlatGraph(cudaGraph_t graph) {
  flatten(graph, false, *this);
  if (!std::ranges::is_sorted(edges)) std::ranges::sort(edges);
}

GraphEdges::GraphEdges(cudaGraph_t graph) {
  std::size_t count = 0;
  check(cudaGraphGetEdges(graph, nullptr, nullptr, nullptr, &count), "counting a graph's edges");
  if (count == 0) return;
  from.resize(count);
  to.resize(count);
  data.resize(count);
  check(cudaGraphGetEdges(graph, from.data(), to.data(), data.data(), &count),
        "listing a graph's edges");
}

const char* why_fixed(const FlatGraph::Node& node) {
  switch (node.type) {
    case CU_GRAPH_NODE_TYPE_KERNEL:
      return why_kernel_is_fixed(node.handle);
    case CU_GRAPH_NODE_TYPE_GRAPH:
    case CU_GRAPH_NODE_TYPE_MEMCPY:
    case CU_GRAPH_NODE_TYPE_MEMSET:
    case CU_GRAPH_NODE_TYPE_HOST:
    case CU_GRAPH_NODE_TYPE_EMPTY:
    case CU_GRAPH_NODE_TYPE_WAIT_EVENT:
    case CU_GRAPH_NODE_TYPE_EVENT_RECORD:
    case CU_GRAPH_NODE_TYPE_MEM_ALLOC:
    case CU_GRAPH_NODE_TYPE_MEM_FREE:
      return nullptr;
    case CU_GRAPH_NODE_TYPE_CONDITIONAL:
      return "a conditional node";
    case CU_GRAPH_NODE_TYPE_EXT_SEMAS_SIGNAL:
    case CU_GRAPH_NODE_TYPE_EXT_SEMAS_WAIT:
      return "an external semaphore's node";
    case CU_GRAPH_NODE_TYPE_BATCH_MEM_OP:
      return "a node of stream memory operations";
    default:
      return "a node of a type that is newer than this library";
  }
}

GraphAllocations::GraphAllocations(const FlatGraph& graph) {
  std::map<void*, std::size_t> live;  // Indices into `lifetimes`.
  for (std::size_t id = 0; id < graph.nodes.size(); ++id) {
    const FlatGraph::Node& node = graph.nodes[id];
    if (node.type == CU_GRAPH_NODE_TYPE_MEM_ALLOC) {
      if (node.is_nested) obstacle = "an allocation in a child graph";
      cudaMemAllocNodeParams made{};
      check(cudaGraphMemAllocNodeGetParams(node.handle, &made), "reading an allocation node");
      if (!std::exchange(has_any, true)) properties = made.poolProps;
      const cudaMemLocation place = made.poolProps.location;
      const auto is_elsewhere = [&](cudaMemLocation other) {
        return other.type != cudaMemLocationTypeDevice || other.id != place.id;
      };
      const std::span access(made.accessDescs, made.accessDescCount);
      if (is_elsewhere(place) || is_elsewhere(properties.location) ||
          std::ranges::any_of(access, is_elsewhere, &cudaMemAccessDesc::location)) {
        obstacle = "an allocation for several GPUs or the host";
      }
      if (!live.try_emplace(made.dptr, lifetimes.size()).second)
        obstacle = "an allocation that it does not free";
      const auto begin = reinterpret_cast<std::uintptr_t>(made.dptr);
      lifetimes.push_back({id, id, {begin, begin + made.bytesize}});
    } else if (node.type == CU_GRAPH_NODE_TYPE_MEM_FREE) {
      has_any = true;
      void* address = nullptr;
      check(cudaGraphMemFreeNodeGetParams(node.handle, static_cast<void*>(&address)),
            "reading a free node");
      const auto freed = live.extract(address);
      if (freed) lifetimes[freed.mapped()].free = id;
      if (!freed) obstacle = "a free of an allocation that it does not make";
    }
  }
  if (!live.empty()) obstacle = "an allocation that it does not free";
  blocks = join_ranges(to_vector(lifetimes, &Lifetime::range), true);
}

}  // namespace fatkernel
