#include "harness/api/graph_reader.hpp"

#include <algorithm>
#include <bit>
#include <future>
#include <map>
#include <memory>
#include <unordered_map>
#include <utility>

#include "harness/runtime/driver.hpp"

namespace fatkernel {
namespace {

/// The only way to count a function's parameters is to ask for one too many.
bool find_parameter(CUfunction function, std::size_t index, std::size_t& offset,
                    std::size_t& bytes) {
  return FATKERNEL_DRIVER_TRY(cuFuncGetParamInfo, function, index, &offset, &bytes) == CUDA_SUCCESS;
}

std::string symbol_of(CUfunction function) {
  const char* symbol = nullptr;
  FATKERNEL_DRIVER_CALL(cuFuncGetName, &symbol, function);
  return symbol != nullptr ? symbol : "";
}

/// Listing a module's kernels does not load them.
std::vector<std::string> kernels_beside(CUfunction function) {
  CUmodule module = nullptr;
  unsigned count = 0;
  FATKERNEL_DRIVER_CALL(cuFuncGetModule, &module, function);
  FATKERNEL_DRIVER_CALL(cuModuleGetFunctionCount, &count, module);
  std::vector<CUfunction> functions(count);
  FATKERNEL_DRIVER_CALL(cuModuleEnumerateFunctions, functions.data(), count, module);
  std::vector<std::string> symbols(count);
  std::ranges::transform(functions, symbols.begin(), symbol_of);
  std::ranges::sort(symbols);
  return symbols;
}

/// The runtime knows the host stub of each kernel that was registered with it. Asking about another
/// sets the thread's last error, which is the program's, so a thread of its own asks.
std::filesystem::path registering_binary(cudaGraphNode_t node) {
  CUcontext context = nullptr;
  FATKERNEL_DRIVER_CALL(cuCtxGetCurrent, &context);
  const auto ask = [&] {
    FATKERNEL_DRIVER_CALL(cuCtxSetCurrent, context);
    cudaKernelNodeParams parameters{};
    const bool is_known = cudaGraphKernelNodeGetParams(node, &parameters) == cudaSuccess;
    return is_known ? binary_at(parameters.func) : std::filesystem::path();
  };
  return std::async(std::launch::async, ask).get();
}

/// Why the node cannot stand in another graph of the current context, or else null.
const char* find_kernel_obstacle(cudaGraphNode_t node) {
  CUcontext current = nullptr;
  FATKERNEL_DRIVER_CALL(cuCtxGetCurrent, &current);
  if (CUcontext own = parameters_of(node).ctx; own != nullptr && own != current) {
    return "a kernel for another GPU or context than the current one";
  }
  const bool is_updatable = attribute_of(node, CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE)
                                .value.deviceUpdatableKernelNode.deviceUpdatable != 0;
  return is_updatable ? "a kernel node that the GPU may update" : nullptr;
}

class NodeReader {
 public:
  GraphNode read(cudaGraphNode_t node) {
    GraphNode result{.task = {.name = "", .work = EventNode(), .graph_node = node}};
    const CUgraphNodeType type = type_of(node);
    if (type == CU_GRAPH_NODE_TYPE_KERNEL) read_kernel(node, result);
    if (type == CU_GRAPH_NODE_TYPE_MEMCPY) result.task.work = read_memcpy(node);
    if (type == CU_GRAPH_NODE_TYPE_MEMSET) result.task.work = read_memset(node);
    if (type == CU_GRAPH_NODE_TYPE_HOST) result.task.work = HostFunction();
    if (type == CU_GRAPH_NODE_TYPE_GRAPH) result.task.work = ChildGraph();
    result.is_empty = type == CU_GRAPH_NODE_TYPE_EMPTY;
    result.needs_whole_gpu = result.needs_whole_gpu || type == CU_GRAPH_NODE_TYPE_GRAPH;
    return result;
  }

  /// Those that the nodes' `kernel` stands for.
  [[nodiscard]] const std::vector<LoadedKernel>& kernels() const { return kernels_; }

 private:
  std::size_t number_of(CUfunction function, cudaGraphNode_t node) {
    if (const auto known = numbers_.find(function); known != numbers_.end()) return known->second;
    LoadedKernel kernel{.symbol = symbol_of(function),
                        .siblings = kernels_beside(function),
                        .binary = registering_binary(node)};
    FATKERNEL_DRIVER_CALL(cuFuncGetAttribute, &kernel.binary_architecture,
                          CU_FUNC_ATTRIBUTE_BINARY_VERSION, function);
    FATKERNEL_DRIVER_CALL(cuFuncGetAttribute, &kernel.architecture, CU_FUNC_ATTRIBUTE_PTX_VERSION,
                          function);
    std::vector<std::size_t> sizes;
    for (std::size_t offset = 0, bytes = 0;
         find_parameter(function, sizes.size(), offset, bytes);) {
      kernel.parameter_offsets.push_back(offset);
      kernel.parameter_bytes = std::max(kernel.parameter_bytes, offset + bytes);
      sizes.push_back(bytes);
    }
    kernels_.push_back(std::move(kernel));
    parameter_sizes_.push_back(std::move(sizes));
    return numbers_[function] = kernels_.size() - 1;
  }

  /// A node has them one by one, or laid out in one buffer.
  [[nodiscard]] std::vector<std::byte> arguments_of(const CUDA_KERNEL_NODE_PARAMS& node,
                                                    std::size_t kernel) const {
    std::vector<std::byte> arguments(kernels_[kernel].parameter_bytes);
    if (node.kernelParams != nullptr) {
      for (std::size_t i = 0; i < parameter_sizes_[kernel].size(); ++i) {
        std::copy_n(static_cast<const std::byte*>(node.kernelParams[i]),
                    parameter_sizes_[kernel][i],
                    arguments.data() + kernels_[kernel].parameter_offsets[i]);
      }
      return arguments;
    }
    const std::byte* buffer = nullptr;
    std::size_t bytes = 0;
    for (void* const* pair = node.extra; pair != nullptr && pair[0] != nullptr; pair += 2) {
      const auto key = reinterpret_cast<std::uintptr_t>(pair[0]);
      if (key == CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT) buffer = static_cast<std::byte*>(pair[1]);
      if (key == CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT) bytes = *static_cast<std::size_t*>(pair[1]);
    }
    if (buffer != nullptr) std::copy_n(buffer, std::min(bytes, arguments.size()), arguments.data());
    return arguments;
  }

  void read_kernel(cudaGraphNode_t node, GraphNode& into) {
    const CUDA_KERNEL_NODE_PARAMS given = parameters_of(node);
    CUfunction function = given.func;
    if (function == nullptr) FATKERNEL_DRIVER_CALL(cuKernelGetFunction, &function, given.kern);
    into.kernel = number_of(function, node);
    into.task.work = KernelLaunch{.kernel = "",
                                  .grid = {given.gridDimX, given.gridDimY, given.gridDimZ},
                                  .block = {given.blockDimX, given.blockDimY, given.blockDimZ},
                                  .dynamic_shared_bytes = given.sharedMemBytes,
                                  .arguments = arguments_of(given, into.kernel)};
    for (const BindingAttribute& attribute : binding_attributes(node)) {
      if (into.peculiarity.empty()) into.peculiarity = attribute.why_as_given;
      into.needs_whole_gpu = into.needs_whole_gpu || attribute.needs_whole_gpu;
    }
  }

  std::map<CUfunction, std::size_t> numbers_;
  std::vector<LoadedKernel> kernels_;
  std::vector<std::vector<std::size_t>> parameter_sizes_;  // Of each kernel.
};

/// A full edge is always safe in place of a kind that is not known.
EdgeKind kind_of(const cudaGraphEdgeData& edge) {
  const bool is_programmatic = edge.type == cudaGraphDependencyTypeProgrammatic;
  if (edge.from_port == cudaGraphKernelNodePortLaunchCompletion) {
    return is_programmatic ? EdgeKind::block_start : EdgeKind::launch_completion;
  }
  return is_programmatic && edge.from_port == cudaGraphKernelNodePortProgrammatic
             ? EdgeKind::programmatic
             : EdgeKind::full;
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
  NodeReader reader;
  std::vector<GraphNode> nodes;
  std::unordered_map<cudaGraphNode_t, std::size_t> numbers;
  for (cudaGraphNode_t handle : nodes_of(graph)) {
    numbers[handle] = nodes.size();
    nodes.push_back(reader.read(handle));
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
    nodes[numbers.at(to[i])].task.after.push_back(numbers.at(from[i]));
  }
  for (std::size_t i = 0; i < count; ++i) {
    if (data[i].type == 0 && data[i].from_port == 0 && data[i].to_port == 0) continue;
    GraphNode& later = nodes[numbers.at(to[i])];
    if (later.peculiarity.empty()) later.peculiarity = "it waits by a programmatic edge";
    // An empty node may stand for a full edge between the same two.
    const auto is_empty = [&](std::size_t id) { return nodes[id].is_empty; };
    if (kind_of(data[i]) == EdgeKind::full || std::ranges::any_of(later.task.after, is_empty))
      continue;
    later.task.early_edges.push_back({numbers.at(from[i]), kind_of(data[i])});
  }
  return {reader.kernels(), in_running_order(std::move(nodes))};
}

}  // namespace fatkernel
