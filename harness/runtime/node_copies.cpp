#include "harness/runtime/node_copies.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <functional>
#include <tuple>

#include "harness/runtime/driver.hpp"

namespace fatkernel {
namespace {

struct LaunchShape {
  Extent grid, block;
  unsigned shared_bytes;
};

/// Each must have no padding.
template <class... Values>
void append(std::vector<std::byte>& bytes, const Values&... values) {
  std::size_t at = bytes.size();
  bytes.resize(at + (sizeof(Values) + ...));
  ((std::memcpy(&bytes[at], static_cast<const void*>(&values), sizeof(Values)),
    at += sizeof(Values)),
   ...);
}

template <class Pointer>
Pointer moved(Pointer pointer, const AddressMap& moves) {
  return std::bit_cast<Pointer>(moves(std::bit_cast<std::uintptr_t>(pointer)));
}

cudaMemsetParams moved_memset(cudaGraphNode_t node, const AddressMap& moves) {
  cudaMemsetParams fill = memset_parameters_of(node);
  fill.dst = moved(fill.dst, moves);
  return fill;
}

CUDA_MEMCPY3D moved_copy(cudaGraphNode_t node, const AddressMap& moves) {
  CUDA_MEMCPY3D copy = copy_parameters_of(node);
  copy.srcDevice = moves(copy.srcDevice);
  copy.dstDevice = moves(copy.dstDevice);
  return copy;
}

struct LinearCopy {
  void* to;
  const void* from;
  std::size_t bytes;
};

std::optional<LinearCopy> linear_copy(cudaGraphNode_t node, const AddressMap& moves) {
  const Memcpy copy = read_memcpy(node);
  if (!copy.is_linear || !copy.from || !copy.to) return std::nullopt;
  return LinearCopy{std::bit_cast<void*>(moves(copy.to->begin)),
                    std::bit_cast<const void*>(moves(copy.from->begin)), copy.to->bytes()};
}

cudaHostNodeParams host_function_of(cudaGraphNode_t node) {
  cudaHostNodeParams function{};
  check(cudaGraphHostNodeGetParams(node, &function), "reading a host node");
  return function;
}

cudaEvent_t event_of(cudaGraphNode_t node, CUgraphNodeType type) {
  cudaEvent_t event = nullptr;
  check(type == CU_GRAPH_NODE_TYPE_WAIT_EVENT ? cudaGraphEventWaitNodeGetEvent(node, &event)
                                              : cudaGraphEventRecordNodeGetEvent(node, &event),
        "reading an event node");
  return event;
}

/// Calls `use` with the kernel node's parameters.
template <class Use>
void with_moved_kernel(cudaGraphNode_t node, const ParameterLayout& layout, const AddressMap& moves,
                       Use use) {
  CUDA_KERNEL_NODE_PARAMS parameters = parameters_of(node);
  allow_shared_memory(parameters);
  std::vector<std::byte> arguments;
  std::vector<void*> each;
  if (!moves.from.empty() && layout.bytes > 0) {
    arguments.resize(layout.bytes);
    read_arguments(parameters, layout, arguments);
    moves.move_arguments(arguments);
    for (const std::size_t offset : layout.offsets) each.push_back(arguments.data() + offset);
    parameters.kernelParams = each.data();
  }
  if (parameters.kernelParams != nullptr) parameters.extra = nullptr;  // CUDA takes one form only.
  use(parameters);
}

cudaGraphNode_t add_kernel(cudaGraphNode_t node, const AddressMap& moves, cudaGraph_t graph,
                           const GraphNodes& after) {
  cudaGraphNode_t copy = nullptr;
  const ParameterLayout layout =
      moves.from.empty() ? ParameterLayout() : layout_of_parameters(node);
  with_moved_kernel(node, layout, moves, [&](const CUDA_KERNEL_NODE_PARAMS& parameters) {
    FATKERNEL_DRIVER_CALL(cuGraphAddKernelNode, &copy, graph, after.data(), after.size(),
                          &parameters);
  });
  // This brings the hints. CUDA does not say what else it copies.
  std::ignore = FATKERNEL_DRIVER_TRY(cuGraphKernelNodeCopyAttributes, copy, node);
  for (const BindingAttribute& one : binding_attributes(node)) {
    FATKERNEL_DRIVER_CALL(cuGraphKernelNodeSetAttribute, copy, one.attribute.id,
                          &one.attribute.value);
  }
  return copy;
}

Enqueue issue_kernel(cudaGraphNode_t node) {
  CUDA_KERNEL_NODE_PARAMS own = parameters_of(node);
  allow_shared_memory(own);
  if (own.kernelParams != nullptr) own.extra = nullptr;
  std::vector<CUlaunchAttribute> attributes;
  for (const BindingAttribute& one : binding_attributes(node)) attributes.push_back(one.attribute);
  return [own, attributes](cudaStream_t stream) mutable {
    const CUlaunchConfig config{own.gridDimX,       own.gridDimY,
                                own.gridDimZ,       own.blockDimX,
                                own.blockDimY,      own.blockDimZ,
                                own.sharedMemBytes, stream,
                                attributes.data(),  static_cast<unsigned>(attributes.size())};
    // A kernel, unlike a function, runs in the context of any stream, such as a partition's.
    CUfunction function = own.kern != nullptr ? reinterpret_cast<CUfunction>(own.kern) : own.func;
    const auto launch = [&] {
      return FATKERNEL_DRIVER_TRY(cuLaunchKernelEx, &config, function, own.kernelParams, own.extra);
    };
    CUresult result = launch();
    // The library may have run again since. Asking first would add to the launch's time.
    if (result == CUDA_ERROR_INVALID_VALUE && allow_shared_memory(own)) result = launch();
    check(static_cast<cudaError_t>(result), "calling cuLaunchKernelEx");
  };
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

/// Null unless a stream would do the same.
Enqueue issue_copy(cudaGraphNode_t node) {
  const std::optional<LinearCopy> copy = linear_copy(node, {});
  // On a stream, pageable memory would be read when the copy is queued and not when it runs.
  if (!copy || !find_allocation(std::bit_cast<std::uintptr_t>(copy->from)) ||
      !find_allocation(std::bit_cast<std::uintptr_t>(copy->to))) {
    return nullptr;
  }
  return std::bind_front(queue_copy, copy->from, copy->to, copy->bytes);
}

}  // namespace

bool NodeValues::read(cudaGraphNode_t node, CUgraphNodeType type, const ParameterLayout& layout,
                      const AddressMap& moves, const NodeValues* like) {
  fixed.clear();
  variable.clear();
  if (like != nullptr) is_plain = like->is_plain;
  if (type == CU_GRAPH_NODE_TYPE_KERNEL) {
    const CUDA_KERNEL_NODE_PARAMS own = parameters_of(node);
    append(fixed, own.func, own.kern, own.ctx);
    if (is_plain) {
      append(fixed, attribute_of(node, CU_LAUNCH_ATTRIBUTE_PRIORITY).value.priority);
    } else {
      for (const BindingAttribute& one : binding_attributes(node))
        append(fixed, one.attribute.id, one.attribute.value);
    }
    if (like != nullptr && fixed != like->fixed) return false;
    append(variable, LaunchShape{{own.gridDimX, own.gridDimY, own.gridDimZ},
                                 {own.blockDimX, own.blockDimY, own.blockDimZ},
                                 own.sharedMemBytes});
    variable.resize(sizeof(LaunchShape) + layout.bytes);
    const std::span arguments = std::span(variable).subspan(sizeof(LaunchShape));
    read_arguments(own, layout, arguments);
    moves.move_arguments(arguments);
  } else if (type == CU_GRAPH_NODE_TYPE_MEMSET) {
    const cudaMemsetParams fill = moved_memset(node, moves);
    append(variable, fill.dst, fill.value, fill.width);
    append(fixed, fill.elementSize);
    if (fill.height > 1) append(fixed, fill.pitch, fill.width, fill.height);
  } else if (type == CU_GRAPH_NODE_TYPE_MEMCPY) {
    const CUDA_MEMCPY3D copy = moved_copy(node, moves);
    append(fixed, copy.srcMemoryType, copy.dstMemoryType);
    if (const std::optional<LinearCopy> linear = linear_copy(node, moves)) {
      append(variable, *linear);
    } else {
      append(fixed, copy.srcXInBytes, copy.srcY, copy.srcZ, copy.srcHost, copy.srcDevice,
             copy.srcArray, copy.srcPitch, copy.srcHeight, copy.dstXInBytes, copy.dstY, copy.dstZ,
             copy.dstHost, copy.dstDevice, copy.dstArray, copy.dstPitch, copy.dstHeight,
             copy.WidthInBytes, copy.Height, copy.Depth);
    }
  } else if (type == CU_GRAPH_NODE_TYPE_HOST) {
    append(variable, host_function_of(node));
  } else {
    append(variable, event_of(node, type));
  }
  return like == nullptr || fixed == like->fixed;
}

std::span<const std::byte> NodeValues::arguments() const {
  return std::span(variable).subspan(sizeof(LaunchShape));
}

bool NodeValues::has_shape_of(const NodeValues& other) const {
  return std::memcmp(variable.data(), other.variable.data(), sizeof(LaunchShape)) == 0;
}

void NodeValues::apply_to(KernelLaunch& launch) const {
  LaunchShape shape{};
  std::memcpy(static_cast<void*>(&shape), variable.data(), sizeof shape);
  launch.grid = shape.grid;
  launch.block = shape.block;
  launch.dynamic_shared_bytes = shape.shared_bytes;
  std::ranges::copy(arguments(), launch.arguments.begin());
}

cudaGraphNode_t add_copy_of(cudaGraphNode_t node, const AddressMap& moves, cudaGraph_t graph,
                            const GraphNodes& after) {
  cudaGraphNode_t copy = nullptr;
  const auto add = [&](auto call, auto... what) {
    check(call(&copy, graph, after.data(), after.size(), what...), "copying a node");
  };
  const CUgraphNodeType type = type_of(node);
  if (type == CU_GRAPH_NODE_TYPE_KERNEL) return add_kernel(node, moves, graph, after);
  if (type == CU_GRAPH_NODE_TYPE_MEMSET) {
    const cudaMemsetParams fill = moved_memset(node, moves);
    add(cudaGraphAddMemsetNode, &fill);
  } else if (type == CU_GRAPH_NODE_TYPE_HOST) {
    const cudaHostNodeParams function = host_function_of(node);
    add(cudaGraphAddHostNode, &function);
  } else if (type != CU_GRAPH_NODE_TYPE_MEMCPY) {
    add(type == CU_GRAPH_NODE_TYPE_WAIT_EVENT ? cudaGraphAddEventWaitNode
                                              : cudaGraphAddEventRecordNode,
        event_of(node, type));
  } else if (const std::optional<LinearCopy> linear = linear_copy(node, moves)) {
    add(cudaGraphAddMemcpyNode1D, linear->to, linear->from, linear->bytes, cudaMemcpyDefault);
  } else {
    const CUDA_MEMCPY3D box = moved_copy(node, moves);
    CUcontext context = nullptr;
    FATKERNEL_DRIVER_CALL(cuCtxGetCurrent, &context);
    FATKERNEL_DRIVER_CALL(cuGraphAddMemcpyNode, &copy, graph, after.data(), after.size(), &box,
                          context);
  }
  return copy;
}

void patch_like(cudaGraphNode_t node, const ParameterLayout& layout, const AddressMap& moves,
                cudaGraphExec_t instance, cudaGraphNode_t copy) {
  const auto set = [&](auto call, auto... what) {
    check(call(instance, copy, what...), "giving a graph new arguments");
  };
  const CUgraphNodeType type = type_of(node);
  if (type == CU_GRAPH_NODE_TYPE_KERNEL) {
    with_moved_kernel(node, layout, moves, [&](const CUDA_KERNEL_NODE_PARAMS& parameters) {
      FATKERNEL_DRIVER_CALL(cuGraphExecKernelNodeSetParams, instance, copy, &parameters);
    });
  } else if (type == CU_GRAPH_NODE_TYPE_MEMSET) {
    const cudaMemsetParams fill = moved_memset(node, moves);
    set(cudaGraphExecMemsetNodeSetParams, &fill);
  } else if (type == CU_GRAPH_NODE_TYPE_HOST) {
    const cudaHostNodeParams function = host_function_of(node);
    set(cudaGraphExecHostNodeSetParams, &function);
  } else if (type != CU_GRAPH_NODE_TYPE_MEMCPY) {
    set(type == CU_GRAPH_NODE_TYPE_WAIT_EVENT ? cudaGraphExecEventWaitNodeSetEvent
                                              : cudaGraphExecEventRecordNodeSetEvent,
        event_of(node, type));
  } else if (const std::optional<LinearCopy> linear = linear_copy(node, moves)) {
    set(cudaGraphExecMemcpyNodeSetParams1D, linear->to, linear->from, linear->bytes,
        cudaMemcpyDefault);
  }
}

ExternalWork work_of_node(cudaGraphNode_t node) {
  const CUgraphNodeType type = type_of(node);
  if (type == CU_GRAPH_NODE_TYPE_MEMSET) return memset_work(node);
  ExternalWork work{nullptr, [node](cudaGraph_t graph, const GraphNodes& after) {
                      return GraphNodes{add_copy_of(node, {}, graph, after)};
                    }};
  if (type == CU_GRAPH_NODE_TYPE_KERNEL) work.issue = issue_kernel(node);
  if (type == CU_GRAPH_NODE_TYPE_MEMCPY) work.issue = issue_copy(node);
  if (work.issue) return work;
  work.issue = [node, alone = Enqueue()](cudaStream_t stream) mutable {
    if (!alone) {
      const Graph graph = make_graph();
      add_copy_of(node, {}, graph.get(), {});
      alone = replay(graph.get());
    }
    alone(stream);
  };
  return work;
}

}  // namespace fatkernel
