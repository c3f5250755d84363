#include "harness/api/graph_reader.hpp"

#include <algorithm>
#include <future>
#include <map>
#include <unordered_map>
#include <utility>

#include <fmt/core.h>

#include "harness/model/errors.hpp"
#include "harness/runtime/driver.hpp"
#include "harness/runtime/graph_nodes.hpp"

namespace fatkernel {
namespace {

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

class NodeReader {
 public:
  NodeReader(const AddressMap& moves, const Framework* framework)
      : moves_(moves), framework_(framework) {}

  GraphNode read(const FlatGraph::Node& node) {
    GraphNode result{.task = {.name = "", .work = EventNode(), .graph_node = node.handle}};
    if (why_fixed(node) != nullptr) {
      result.task.work = FixedNode();
      result.needs_whole_gpu = true;
    } else if (node.type == CU_GRAPH_NODE_TYPE_KERNEL) {
      read_kernel(node.handle, result);
    } else if (node.type == CU_GRAPH_NODE_TYPE_MEMCPY || node.type == CU_GRAPH_NODE_TYPE_MEMSET) {
      result.task.work = read_transfer(node, moves_);
    } else if (node.type == CU_GRAPH_NODE_TYPE_HOST) {
      result.task.work = HostFunction();
    } else {
      result.is_empty = node.type != CU_GRAPH_NODE_TYPE_WAIT_EVENT &&
                        node.type != CU_GRAPH_NODE_TYPE_EVENT_RECORD;
    }
    if (framework_ != nullptr && !result.is_empty) add_origin(node.handle, result);
    return result;
  }

  /// Those that the nodes' `kernel` stands for.
  [[nodiscard]] const std::vector<LoadedKernel>& kernels() const { return kernels_; }

 private:
  void add_origin(cudaGraphNode_t node, GraphNode& into) {
    const auto found = framework_->nodes.find(node);
    const Framework::Node origin =
        found != framework_->nodes.end() ? found->second : Framework::Node();
    into.operator_name = origin.operator_name;
    into.is_declared_broadly = true;
    if (!origin.is_vouched) into.peculiarity = unvouched;
    if (origin.source && into.task.is<KernelLaunch>()) kernels_[into.kernel].source = origin.source;
  }

  std::size_t number_of(CUfunction function, cudaGraphNode_t node) {
    if (const auto known = numbers_.find(function); known != numbers_.end()) return known->second;
    LoadedKernel kernel{.symbol = symbol_of(function)};
    if (framework_ == nullptr) {
      kernel.siblings = kernels_beside(function);
      kernel.binary = registering_binary(node);
    }
    FATKERNEL_DRIVER_CALL(cuFuncGetAttribute, &kernel.binary_architecture,
                          CU_FUNC_ATTRIBUTE_BINARY_VERSION, function);
    FATKERNEL_DRIVER_CALL(cuFuncGetAttribute, &kernel.architecture, CU_FUNC_ATTRIBUTE_PTX_VERSION,
                          function);
    const ParameterLayout& layout = layouts_.emplace_back(layout_of_parameters(node));
    kernel.parameter_offsets = layout.offsets;
    kernel.parameter_bytes = layout.bytes;
    kernels_.push_back(std::move(kernel));
    return numbers_[function] = kernels_.size() - 1;
  }

  void read_kernel(cudaGraphNode_t node, GraphNode& into) {
    const CUDA_KERNEL_NODE_PARAMS given = parameters_of(node);
    into.kernel = number_of(function_of(given), node);
    KernelLaunch launch{.kernel = "",
                        .grid = {given.gridDimX, given.gridDimY, given.gridDimZ},
                        .block = {given.blockDimX, given.blockDimY, given.blockDimZ},
                        .dynamic_shared_bytes = given.sharedMemBytes,
                        .arguments = std::vector<std::byte>(layouts_[into.kernel].bytes)};
    read_arguments(given, layouts_[into.kernel], launch.arguments);
    moves_.move_arguments(launch.arguments);
    for (const auto& [attribute, why_as_given, needs_whole_gpu] : binding_attributes(node)) {
      if (attribute.id == CU_LAUNCH_ATTRIBUTE_PRIORITY) launch.priority = attribute.value.priority;
      if (into.peculiarity.empty()) into.peculiarity = why_as_given;
      into.needs_whole_gpu = into.needs_whole_gpu || needs_whole_gpu;
    }
    into.task.work = std::move(launch);
  }

  const AddressMap& moves_;
  const Framework* framework_;
  std::map<CUfunction, std::size_t> numbers_;
  std::vector<LoadedKernel> kernels_;
  std::vector<ParameterLayout> layouts_;  // Of each kernel.
};

/// A full edge is always safe in place of a kind that is not known.
EdgeKind kind_of(const FlatGraph::Edge& edge) {
  const bool is_programmatic = edge.type == cudaGraphDependencyTypeProgrammatic;
  if (edge.from_port == cudaGraphKernelNodePortLaunchCompletion) {
    return is_programmatic ? EdgeKind::block_start : EdgeKind::launch_completion;
  }
  return is_programmatic && edge.from_port == cudaGraphKernelNodePortProgrammatic
             ? EdgeKind::programmatic
             : EdgeKind::full;
}

DeclaredAccesses accesses_of(const Declaration& declaration, std::size_t number,
                             const AddressMap& moves) {
  const auto ranges_of = [&](const std::vector<MemoryRange>& given, const char* list) {
    std::vector<AddressRange> ranges;
    for (const auto& [data, bytes] : given) {
      const auto begin = reinterpret_cast<std::uintptr_t>(data);
      if (bytes == 0) continue;
      if (begin == 0 || begin + bytes < begin) {
        throw InputError(fmt::format(
            "declarations[{}].{}: an address is null, or a size cannot be right", number, list));
      }
      ranges.push_back(moves(AddressRange{begin, begin + bytes}));
    }
    return ranges;
  };
  return {ranges_of(declaration.reads, "reads"), ranges_of(declaration.writes, "writes"),
          ranges_of(declaration.workspace, "workspace")};
}

void mark_own_waits(const Framework& framework, std::vector<GraphNode>& nodes) {
  const auto call_of = [&](const Task& task) {
    const auto found = framework.nodes.find(static_cast<cudaGraphNode_t>(task.graph_node));
    return found != framework.nodes.end() ? found->second.call : SIZE_MAX;
  };
  for (GraphNode& node : nodes) {
    Task& task = node.task;
    if (node.peculiarity == unvouched || task.early_edges.size() != 1) continue;
    const auto [from, kind] = task.early_edges.front();
    if (kind != EdgeKind::programmatic) continue;
    task.own_wait =
        call_of(nodes[from].task) == call_of(task) ? OwnWait::for_given : OwnWait::for_any;
  }
}

void mark_declared(const FlatGraph& graph, std::span<const Declaration> declarations,
                   std::vector<GraphNode>& nodes) {
  std::unordered_map<cudaGraphNode_t, std::size_t> places;
  for (std::size_t id = 0; id < nodes.size() && !declarations.empty(); ++id) {
    if (graph.nodes[id].handle != nullptr) places[graph.nodes[id].handle] = id;
  }
  for (std::size_t number = 0; number < declarations.size(); ++number) {
    for (cudaGraphNode_t handle : declarations[number].nodes) {
      const auto place = places.find(handle);
      if (place == places.end()) {
        throw InputError(
            fmt::format("declarations[{}] has a node that is not in this graph; each capture has "
                        "nodes of its own",
                        number));
      }
      const std::optional<std::size_t> other =
          std::exchange(nodes[place->second].declaration, number);
      if (other) {
        throw InputError(fmt::format(
            "declarations[{}] has a node that declarations[{}] has already", number, *other));
      }
    }
  }
}

}  // namespace

GraphSnapshot read_graph(const FlatGraph& graph, const GraphAllocations& allocations,
                         const AddressMap& moves, std::span<const Declaration> declarations,
                         const Framework* framework) {
  NodeReader reader(moves, framework);
  std::vector<GraphNode> nodes;
  for (const FlatGraph::Node& node : graph.nodes) {
    nodes.push_back(reader.read(node));
    nodes.back().position = nodes.size() - 1;
  }
  for (const FlatGraph::Edge& edge : graph.edges) nodes[edge.to].task.after.push_back(edge.from);
  for (const FlatGraph::Edge& edge : graph.edges) {
    Task& later = nodes[edge.to].task;
    // An empty node may stand for a full edge between the same two.
    const auto is_empty = [&](std::size_t id) { return nodes[id].is_empty; };
    if (kind_of(edge) == EdgeKind::full || std::ranges::any_of(later.after, is_empty)) continue;
    later.early_edges.push_back({edge.from, kind_of(edge)});
  }
  mark_declared(graph, declarations, nodes);
  if (framework != nullptr) mark_own_waits(*framework, nodes);

  GraphSnapshot snapshot{.kernels = reader.kernels()};
  for (const Declaration& declaration : declarations) {
    snapshot.declarations.push_back(accesses_of(declaration, snapshot.declarations.size(), moves));
  }
  for (const auto& [allocation, free, range] : allocations.lifetimes) {
    mark_lifetime(nodes, allocation, free);
    snapshot.allocations.push_back(moves(range));
  }
  snapshot.allocations = join_ranges(std::move(snapshot.allocations), false);
  snapshot.nodes = in_running_order(std::move(nodes));
  return snapshot;
}

Task::Work read_transfer(const FlatGraph::Node& node, const AddressMap& moves) {
  if (node.type == CU_GRAPH_NODE_TYPE_MEMSET) {
    Memset memset = read_memset(node.handle);
    memset.to = moves(memset.to);
    return memset;
  }
  Memcpy copy = read_memcpy(node.handle);
  if (copy.from) copy.from = moves(*copy.from);
  if (copy.to) copy.to = moves(*copy.to);
  return copy;
}

std::optional<AddressRange> find_variable(cudaGraphNode_t node, const std::string& name) {
  CUmodule module = nullptr;
  FATKERNEL_DRIVER_CALL(cuFuncGetModule, &module, function_of(parameters_of(node)));
  CUdeviceptr address = 0;
  std::size_t bytes = 0;
  if (FATKERNEL_DRIVER_TRY(cuModuleGetGlobal, &address, &bytes, module, name.c_str()) !=
      CUDA_SUCCESS) {
    return std::nullopt;
  }
  return AddressRange{address, address + bytes};
}

}  // namespace fatkernel
