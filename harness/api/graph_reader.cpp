#include "harness/api/graph_reader.hpp"

#include <algorithm>
#include <bit>
#include <memory>
#include <unordered_map>
#include <utility>

#include "harness/api/kernel_nodes.hpp"
#include "harness/api/node_replicas.hpp"
#include "harness/runtime/driver.hpp"

namespace fatkernel {
namespace {

using NodeKind = GraphNode::Kind;

CUgraphNodeType type_of(cudaGraphNode_t node) {
  CUgraphNodeType type{};
  FATKERNEL_DRIVER_CALL(cuGraphNodeGetType, node, &type);
  return type;
}

cudaGraph_t child_of(cudaGraphNode_t node) {
  cudaGraph_t child = nullptr;
  check(cudaGraphChildGraphNodeGetGraph(node, &child), "reading a child graph");
  return child;
}

/// For CUDA's calls that take a graph, edges and then `what`.
template <class Call, class... What>
NodeReplica::Add adding(Call call, What... what) {
  return [call, what...](cudaGraph_t graph) {
    cudaGraphNode_t node = nullptr;
    check(call(&node, graph, nullptr, 0, what...), "copying a node");
    return node;
  };
}

/// The same for a call that takes its parameters by address.
template <class Call, class Parameters>
NodeReplica::Add adding_with(Call call, const Parameters& parameters) {
  return [call, parameters](cudaGraph_t graph) { return adding(call, &parameters)(graph); };
}

/// A graph that a node owns cannot be the child of another.
NodeReplica::Add adding_child(cudaGraphNode_t node) {
  return [node](cudaGraph_t graph) {
    return adding(cudaGraphAddChildGraphNode, clone(child_of(node)).get())(graph);
  };
}

/// One side of a copy.
struct Box {
  CUmemorytype type;
  const void* host;
  CUdeviceptr device;
  std::size_t x, y, z, pitch, height;

  /// From its first byte to its last.
  [[nodiscard]] std::optional<AddressRange> range(const CUDA_MEMCPY3D& copy) const {
    if (type == CU_MEMORYTYPE_ARRAY) return std::nullopt;
    const std::uintptr_t base =
        type == CU_MEMORYTYPE_HOST ? reinterpret_cast<std::uintptr_t>(host) : device;
    const std::size_t row_bytes = std::max(pitch, copy.WidthInBytes);
    const std::size_t own_rows = std::max<std::size_t>(copy.Height, 1);
    const std::size_t layer_rows = std::max(height, own_rows);
    const std::uintptr_t begin = base + (((z * layer_rows) + y) * row_bytes) + x;
    const std::size_t rows = ((std::max<std::size_t>(copy.Depth, 1) - 1) * layer_rows) + own_rows;
    return AddressRange{begin, begin + ((rows - 1) * row_bytes) + copy.WidthInBytes};
  }
};

NodeReplica read_copy(cudaGraphNode_t node, GraphNode& into) {
  CUDA_MEMCPY3D copy{};  // NOLINT(bugprone-invalid-enum-default-initialization): CUDA fills it.
  FATKERNEL_DRIVER_CALL(cuGraphMemcpyNodeGetParams, node, &copy);
  into.source = Box{copy.srcMemoryType, copy.srcHost, copy.srcDevice, copy.srcXInBytes,
                    copy.srcY,          copy.srcZ,    copy.srcPitch,  copy.srcHeight}
                    .range(copy);
  into.destination = Box{copy.dstMemoryType, copy.dstHost, copy.dstDevice, copy.dstXInBytes,
                         copy.dstY,          copy.dstZ,    copy.dstPitch,  copy.dstHeight}
                         .range(copy);
  if (!into.source || !into.destination || copy.Height > 1 || copy.Depth > 1) {
    const auto add = [copy](cudaGraph_t graph) {
      CUcontext context = nullptr;
      FATKERNEL_DRIVER_CALL(cuCtxGetCurrent, &context);
      cudaGraphNode_t added = nullptr;
      FATKERNEL_DRIVER_CALL(cuGraphAddMemcpyNode, &added, graph, nullptr, 0, &copy, context);
      return added;
    };
    return {add, nullptr};
  }
  const auto* const from = std::bit_cast<const void*>(into.source->begin);
  auto* const to = std::bit_cast<void*>(into.destination->begin);
  const std::size_t bytes = copy.WidthInBytes;
  Enqueue issue = [=](cudaStream_t stream) { queue_copy(from, to, bytes, stream); };
  // On a stream, pageable memory would be read when the copy is queued and not when it runs.
  if (!find_allocation(into.source->begin) || !find_allocation(into.destination->begin)) {
    issue = nullptr;
  }
  return {adding(cudaGraphAddMemcpyNode1D, to, from, bytes, cudaMemcpyDefault), std::move(issue)};
}

NodeReplica read_memset(cudaGraphNode_t node, GraphNode& into) {
  cudaMemsetParams fill{};
  check(cudaGraphMemsetNodeGetParams(node, &fill), "reading a memset node");
  const auto begin = reinterpret_cast<std::uintptr_t>(fill.dst);
  const std::size_t more_rows = std::max<std::size_t>(fill.height, 1) - 1;
  into.destination = {begin, begin + (more_rows * fill.pitch) + (fill.width * fill.elementSize)};
  Enqueue issue;
  if (more_rows == 0 && fill.elementSize == 1) {
    issue = [fill](cudaStream_t stream) {
      check(cudaMemsetAsync(fill.dst, static_cast<int>(fill.value), fill.width, stream),
            "queueing a memset");
    };
  }
  return {adding_with(cudaGraphAddMemsetNode, fill), std::move(issue)};
}

NodeReplica read_node(cudaGraphNode_t node, GraphNode& into, KernelReader& kernels) {
  cudaHostNodeParams function{};
  cudaEvent_t event = nullptr;
  switch (type_of(node)) {
    case CU_GRAPH_NODE_TYPE_KERNEL:
      into.kind = NodeKind::kernel;
      return kernels.read(node, into);
    case CU_GRAPH_NODE_TYPE_MEMCPY:
      into.kind = NodeKind::copy;
      return read_copy(node, into);
    case CU_GRAPH_NODE_TYPE_MEMSET:
      into.kind = NodeKind::memset;
      return read_memset(node, into);
    case CU_GRAPH_NODE_TYPE_HOST:
      into.kind = NodeKind::host_function;
      check(cudaGraphHostNodeGetParams(node, &function), "reading a host node");
      return {adding_with(cudaGraphAddHostNode, function), nullptr};
    case CU_GRAPH_NODE_TYPE_GRAPH:
      into.kind = NodeKind::child_graph;
      into.needs_whole_gpu = true;
      return {adding_child(node), nullptr};
    case CU_GRAPH_NODE_TYPE_WAIT_EVENT:
      into.kind = NodeKind::event;
      check(cudaGraphEventWaitNodeGetEvent(node, &event), "reading an event node");
      return {adding(cudaGraphAddEventWaitNode, event), nullptr};
    case CU_GRAPH_NODE_TYPE_EVENT_RECORD:
      into.kind = NodeKind::event;
      check(cudaGraphEventRecordNodeGetEvent(node, &event), "reading an event node");
      return {adding(cudaGraphAddEventRecordNode, event), nullptr};
    default:
      into.kind = NodeKind::empty;
      return {adding(cudaGraphAddEmptyNode), nullptr};
  }
}

const char* obstacle_at(cudaGraphNode_t node, std::vector<cudaGraph_t>& children) {
  switch (type_of(node)) {
    case CU_GRAPH_NODE_TYPE_KERNEL:
      return find_kernel_obstacle(node);
    case CU_GRAPH_NODE_TYPE_GRAPH:
      children.push_back(child_of(node));
      return nullptr;
    case CU_GRAPH_NODE_TYPE_MEMCPY:
    case CU_GRAPH_NODE_TYPE_MEMSET:
    case CU_GRAPH_NODE_TYPE_HOST:
    case CU_GRAPH_NODE_TYPE_EMPTY:
    case CU_GRAPH_NODE_TYPE_WAIT_EVENT:
    case CU_GRAPH_NODE_TYPE_EVENT_RECORD:
      return nullptr;
    case CU_GRAPH_NODE_TYPE_MEM_ALLOC:
    case CU_GRAPH_NODE_TYPE_MEM_FREE:
      return "an allocation or free node (allocate before the capture; for cuBLAS, call "
             "cublasSetWorkspace after cublasSetStream)";
    case CU_GRAPH_NODE_TYPE_CONDITIONAL:
      return "a conditional node (optimize its body's work apart, and add that as a child graph)";
    case CU_GRAPH_NODE_TYPE_EXT_SEMAS_SIGNAL:
    case CU_GRAPH_NODE_TYPE_EXT_SEMAS_WAIT:
      return "an external semaphore's node";
    case CU_GRAPH_NODE_TYPE_BATCH_MEM_OP:
      return "a node of stream memory operations";
    default:
      return "a node of a type that is newer than this library";
  }
}

}  // namespace

Graph clone(cudaGraph_t graph) {
  cudaGraph_t copy = nullptr;
  check(cudaGraphClone(&copy, graph), "cloning the graph");
  return Graph(copy);
}

std::vector<cudaGraphNode_t> nodes_of(cudaGraph_t graph) {
  std::size_t count = 0;
  check(cudaGraphGetNodes(graph, nullptr, &count), "counting a graph's nodes");
  std::vector<cudaGraphNode_t> nodes(count);
  if (count > 0) check(cudaGraphGetNodes(graph, nodes.data(), &count), "listing a graph's nodes");
  return nodes;
}

std::string find_obstacle(cudaGraph_t graph) {
  std::vector<cudaGraph_t> graphs = {graph};
  for (std::size_t next = 0; next < graphs.size(); ++next) {
    for (cudaGraphNode_t node : nodes_of(graphs[next])) {
      if (const char* obstacle = obstacle_at(node, graphs)) return obstacle;
    }
  }
  return "";
}

GraphSnapshot read_graph(cudaGraph_t graph) {
  KernelReader kernels;
  std::vector<GraphNode> nodes;
  std::vector<std::shared_ptr<NodeReplica>> replicas;
  std::unordered_map<cudaGraphNode_t, std::size_t> numbers;
  for (cudaGraphNode_t handle : nodes_of(graph)) {
    numbers[handle] = nodes.size();
    GraphNode& node = nodes.emplace_back();
    replicas.push_back(std::make_shared<NodeReplica>(read_node(handle, node, kernels)));
    node.as_given = [replica = replicas.back()](void* stream, std::span<float* const>) {
      (*replica)(static_cast<cudaStream_t>(stream));
    };
  }

  std::size_t count = 0;
  check(cudaGraphGetEdges(graph, nullptr, nullptr, nullptr, &count), "counting a graph's edges");
  std::vector<cudaGraphNode_t> from(count);
  std::vector<cudaGraphNode_t> to(count);
  std::vector<cudaGraphEdgeData> data(count);
  if (count > 0) {
    check(cudaGraphGetEdges(graph, from.data(), to.data(), data.data(), &count),
          "listing a graph's edges");
  }
  for (std::size_t i = 0; i < count; ++i) {
    nodes[numbers.at(to[i])].after.push_back(numbers.at(from[i]));
  }
  for (std::size_t i = 0; i < count; ++i) {
    if (data[i].type == 0 && data[i].from_port == 0 && data[i].to_port == 0) continue;
    GraphNode& later = nodes[numbers.at(to[i])];
    if (later.peculiarity.empty()) later.peculiarity = "it waits by a programmatic edge";
    // An empty node may stand for a full edge between the same two.
    const auto is_empty = [&](std::size_t id) { return nodes[id].kind == NodeKind::empty; };
    if (std::ranges::any_of(later.after, is_empty)) continue;
    replicas[numbers.at(to[i])]->follow(replicas[numbers.at(from[i])], data[i]);
  }
  return {kernels.kernels(), in_running_order(std::move(nodes))};
}

std::optional<Allocation> find_allocation(std::uintptr_t address) {
  CUdeviceptr begin = 0;
  std::size_t bytes = 0;
  unsigned type = 0;
  unsigned is_managed = 0;
  // The range is all that was reserved, so it spans an array that is mapped piece by piece.
  CUpointer_attribute wanted[] = {CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
                                  CU_POINTER_ATTRIBUTE_RANGE_SIZE, CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                  CU_POINTER_ATTRIBUTE_IS_MANAGED};
  void* answers[] = {&begin, &bytes, &type, &is_managed};
  const bool answered = FATKERNEL_DRIVER_TRY(cuPointerGetAttributes, std::size(wanted), wanted,
                                             answers, address) == CUDA_SUCCESS;
  if (!answered || type == 0 || address - begin >= bytes) return std::nullopt;
  return Allocation{{begin, begin + bytes}, type == CU_MEMORYTYPE_HOST && is_managed == 0};
}

}  // namespace fatkernel
