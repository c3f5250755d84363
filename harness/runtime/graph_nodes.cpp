#include "harness/runtime/graph_nodes.hpp"

#include <algorithm>
#include <bit>
#include <memory>
#include <tuple>

#include "harness/runtime/driver.hpp"
#include "harness/runtime/handles.hpp"

namespace fatkernel {
namespace {

CUDA_MEMCPY3D copy_parameters_of(cudaGraphNode_t node) {
  CUDA_MEMCPY3D copy{};  // NOLINT(bugprone-invalid-enum-default-initialization): CUDA fills it.
  FATKERNEL_DRIVER_CALL(cuGraphMemcpyNodeGetParams, node, &copy);
  return copy;
}

cudaMemsetParams memset_parameters_of(cudaGraphNode_t node) {
  cudaMemsetParams fill{};
  check(cudaGraphMemsetNodeGetParams(node, &fill), "reading a memset node");
  return fill;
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

/// For CUDA's calls that take a graph, edges and then `what`.
template <class Call, class... What>
auto adding(Call call, What... what) {
  return [call, what...](cudaGraph_t graph, const GraphNodes& after) {
    cudaGraphNode_t node = nullptr;
    check(call(&node, graph, after.data(), after.size(), what...), "copying a node");
    return GraphNodes{node};
  };
}

/// The same for a call that takes its parameters by address.
template <class Call, class Parameters>
auto adding_with(Call call, const Parameters& parameters) {
  return [call, parameters](cudaGraph_t graph, const GraphNodes& after) {
    return adding(call, &parameters)(graph, after);
  };
}

ExternalWork kernel_work(cudaGraphNode_t node) {
  CUDA_KERNEL_NODE_PARAMS own = parameters_of(node);
  if (own.kernelParams != nullptr) own.extra = nullptr;  // CUDA takes them in one form only.
  std::vector<CUlaunchAttribute> attributes;
  for (const BindingAttribute& one : binding_attributes(node)) attributes.push_back(one.attribute);

  const auto issue = [own, attributes](cudaStream_t stream) mutable {
    const CUlaunchConfig config{own.gridDimX,       own.gridDimY,
                                own.gridDimZ,       own.blockDimX,
                                own.blockDimY,      own.blockDimZ,
                                own.sharedMemBytes, stream,
                                attributes.data(),  static_cast<unsigned>(attributes.size())};
    // A kernel, unlike a function, runs in the context of any stream, such as a partition's.
    CUfunction function = own.kern != nullptr ? reinterpret_cast<CUfunction>(own.kern) : own.func;
    FATKERNEL_DRIVER_CALL(cuLaunchKernelEx, &config, function, own.kernelParams, own.extra);
  };
  const auto add = [node, own, attributes](cudaGraph_t graph, const GraphNodes& after) {
    cudaGraphNode_t copy = nullptr;
    FATKERNEL_DRIVER_CALL(cuGraphAddKernelNode, &copy, graph, after.data(), after.size(), &own);
    // This brings the hints. CUDA does not say what else it copies.
    std::ignore = FATKERNEL_DRIVER_TRY(cuGraphKernelNodeCopyAttributes, copy, node);
    for (const CUlaunchAttribute& attribute : attributes) {
      FATKERNEL_DRIVER_CALL(cuGraphKernelNodeSetAttribute, copy, attribute.id, &attribute.value);
    }
    return GraphNodes{copy};
  };
  return {issue, add};
}

ExternalWork copy_work(cudaGraphNode_t node) {
  const CUDA_MEMCPY3D copy = copy_parameters_of(node);
  const Memcpy ranges = read_memcpy(node);
  if (!ranges.from || !ranges.to || copy.Height > 1 || copy.Depth > 1) {
    return {nullptr, [copy](cudaGraph_t graph, const GraphNodes& after) {
              CUcontext context = nullptr;
              FATKERNEL_DRIVER_CALL(cuCtxGetCurrent, &context);
              cudaGraphNode_t added = nullptr;
              FATKERNEL_DRIVER_CALL(cuGraphAddMemcpyNode, &added, graph, after.data(), after.size(),
                                    &copy, context);
              return GraphNodes{added};
            }};
  }
  const auto* const from = std::bit_cast<const void*>(ranges.from->begin);
  auto* const to = std::bit_cast<void*>(ranges.to->begin);
  ExternalWork work{
      nullptr, adding(cudaGraphAddMemcpyNode1D, to, from, copy.WidthInBytes, cudaMemcpyDefault)};
  // On a stream, pageable memory would be read when the copy is queued and not when it runs.
  if (find_allocation(ranges.from->begin) && find_allocation(ranges.to->begin)) {
    work.issue = std::bind_front(queue_copy, from, to, copy.WidthInBytes);
  }
  return work;
}

ExternalWork memset_work(cudaGraphNode_t node) {
  const cudaMemsetParams fill = memset_parameters_of(node);
  const Enqueue issue = [fill](cudaStream_t stream) {
    const auto to = reinterpret_cast<CUdeviceptr>(fill.dst);
    const std::size_t rows = std::max<std::size_t>(fill.height, 1);
    const std::size_t pitch = rows > 1 ? fill.pitch : fill.width * fill.elementSize;
    if (fill.elementSize == 1 && rows == 1) {
      FATKERNEL_DRIVER_CALL(cuMemsetD8Async, to, fill.value, fill.width, stream);
    } else if (fill.elementSize == 1) {
      FATKERNEL_DRIVER_CALL(cuMemsetD2D8Async, to, pitch, fill.value, fill.width, rows, stream);
    } else if (fill.elementSize == 2) {
      FATKERNEL_DRIVER_CALL(cuMemsetD2D16Async, to, pitch, fill.value, fill.width, rows, stream);
    } else {
      FATKERNEL_DRIVER_CALL(cuMemsetD2D32Async, to, pitch, fill.value, fill.width, rows, stream);
    }
  };
  // Captured, it stays in the current context (contexts.hpp).
  return {issue, std::bind_front(capture_call, issue)};
}

/// Its `issue` is null where no stream call does the same.
ExternalWork direct_work(cudaGraphNode_t node) {
  cudaHostNodeParams function{};
  cudaEvent_t event = nullptr;
  switch (type_of(node)) {
    case CU_GRAPH_NODE_TYPE_KERNEL:
      return kernel_work(node);
    case CU_GRAPH_NODE_TYPE_MEMCPY:
      return copy_work(node);
    case CU_GRAPH_NODE_TYPE_MEMSET:
      return memset_work(node);
    case CU_GRAPH_NODE_TYPE_HOST:
      check(cudaGraphHostNodeGetParams(node, &function), "reading a host node");
      return {nullptr, adding_with(cudaGraphAddHostNode, function)};
    case CU_GRAPH_NODE_TYPE_WAIT_EVENT:
      check(cudaGraphEventWaitNodeGetEvent(node, &event), "reading an event node");
      return {nullptr, adding(cudaGraphAddEventWaitNode, event)};
    case CU_GRAPH_NODE_TYPE_EVENT_RECORD:
      check(cudaGraphEventRecordNodeGetEvent(node, &event), "reading an event node");
      return {nullptr, adding(cudaGraphAddEventRecordNode, event)};
    default:
      // A graph that a node owns cannot be the child of another.
      return {nullptr, [node](cudaGraph_t graph, const GraphNodes& after) {
                const Graph child = clone(child_of(node));
                return adding(cudaGraphAddChildGraphNode, child.get())(graph, after);
              }};
  }
}

}  // namespace

GraphNodes capture_call(const Enqueue& call, cudaGraph_t graph, const GraphNodes& after) {
  const Stream stream = make_stream();
  check(cudaStreamBeginCaptureToGraph(stream.get(), graph, after.data(), nullptr, after.size(),
                                      cudaStreamCaptureModeRelaxed),
        "starting a capture");
  GraphNodes ends;
  try {
    call(stream.get());
    cudaStreamCaptureStatus status{};
    const cudaGraphNode_t* first = nullptr;
    const cudaGraphEdgeData* kinds = nullptr;
    std::size_t count = 0;
    check(cudaStreamGetCaptureInfo(stream.get(), &status, nullptr, nullptr, &first, &kinds, &count),
          "reading a capture");
    ends.assign(first, first + count);
  } catch (...) {
    cudaStreamEndCapture(stream.get(), &graph);
    throw;
  }
  check(cudaStreamEndCapture(stream.get(), &graph), "ending a capture");
  return ends;
}

Graph clone(cudaGraph_t graph) {
  cudaGraph_t copy = nullptr;
  check(cudaGraphClone(&copy, graph), "cloning the graph");
  return Graph(copy);
}

GraphNodes nodes_of(cudaGraph_t graph) {
  std::size_t count = 0;
  check(cudaGraphGetNodes(graph, nullptr, &count), "counting a graph's nodes");
  GraphNodes nodes(count);
  if (count > 0) check(cudaGraphGetNodes(graph, nodes.data(), &count), "listing a graph's nodes");
  return nodes;
}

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

CUDA_KERNEL_NODE_PARAMS parameters_of(cudaGraphNode_t node) {
  CUDA_KERNEL_NODE_PARAMS parameters{};
  FATKERNEL_DRIVER_CALL(cuGraphKernelNodeGetParams, node, &parameters);
  return parameters;
}

CUlaunchAttribute attribute_of(cudaGraphNode_t node, CUlaunchAttributeID id) {
  CUlaunchAttribute attribute{};
  attribute.id = id;
  const CUresult code =
      FATKERNEL_DRIVER_TRY(cuGraphKernelNodeGetAttribute, node, id, &attribute.value);
  if (code != CUDA_ERROR_INVALID_VALUE && code != CUDA_ERROR_NOT_SUPPORTED) {
    check(static_cast<cudaError_t>(code), "reading a kernel node's attributes");
  }
  return attribute;
}

std::vector<BindingAttribute> binding_attributes(cudaGraphNode_t node) {
  using Value = CUlaunchAttributeValue;
  std::vector<BindingAttribute> attributes;
  const auto take = [&](CUlaunchAttributeID id, const char* why, bool whole_gpu, auto is_set) {
    const CUlaunchAttribute attribute = attribute_of(node, id);
    if (is_set(attribute.value)) attributes.push_back({attribute, why, whole_gpu});
  };
  take(CU_LAUNCH_ATTRIBUTE_COOPERATIVE, "it is a cooperative launch", true,
       [](const Value& value) { return value.cooperative != 0; });
  take(CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, "it is launched in clusters", true,
       [](const Value& value) {
         return value.clusterDim.x > 1 || value.clusterDim.y > 1 || value.clusterDim.z > 1;
       });
  take(CU_LAUNCH_ATTRIBUTE_PRIORITY,
       "it has a priority; capture it on a stream of the default one to have it fused", false,
       [](const Value& value) { return value.priority != 0; });
  take(CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW, "it has an L2 access policy", false,
       [](const Value& value) { return value.accessPolicyWindow.num_bytes != 0; });
  take(CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN, "it has a memory synchronisation domain", false,
       [](const Value& value) { return value.memSyncDomain != CU_LAUNCH_MEM_SYNC_DOMAIN_DEFAULT; });
  return attributes;
}

Memcpy read_memcpy(cudaGraphNode_t node) {
  const CUDA_MEMCPY3D copy = copy_parameters_of(node);
  const Box from{copy.srcMemoryType, copy.srcHost, copy.srcDevice, copy.srcXInBytes,
                 copy.srcY,          copy.srcZ,    copy.srcPitch,  copy.srcHeight};
  const Box to{copy.dstMemoryType, copy.dstHost, copy.dstDevice, copy.dstXInBytes,
               copy.dstY,          copy.dstZ,    copy.dstPitch,  copy.dstHeight};
  return {from.range(copy), to.range(copy)};
}

Memset read_memset(cudaGraphNode_t node) {
  const cudaMemsetParams fill = memset_parameters_of(node);
  const auto begin = reinterpret_cast<std::uintptr_t>(fill.dst);
  const std::size_t more_rows = std::max<std::size_t>(fill.height, 1) - 1;
  return {{begin, begin + (more_rows * fill.pitch) + (fill.width * fill.elementSize)}};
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

ExternalWork work_of_node(cudaGraphNode_t node) {
  ExternalWork work = direct_work(node);
  if (work.issue) return work;
  work.issue = [add = work.add, alone = Enqueue()](cudaStream_t stream) mutable {
    if (!alone) {
      const Graph graph = make_graph();
      add(graph.get(), {});
      alone = replay(graph.get());
    }
    alone(stream);
  };
  return work;
}

Enqueue replay(cudaGraph_t graph) {
  return [instance = std::make_shared<const GraphExec>(instantiate(graph))](cudaStream_t stream) {
    launch_graph(*instance, stream);
  };
}

}  // namespace fatkernel
