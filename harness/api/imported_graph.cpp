#include "harness/api/imported_graph.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "harness/api/graph_reader.hpp"
#include "harness/import/cuda_graph/transfers.hpp"
#include "harness/model/errors.hpp"
#include "harness/runtime/device.hpp"
#include "harness/runtime/graph_nodes.hpp"
#include "harness/store/files.hpp"

namespace fatkernel {
namespace {

DeviceSpec enter_current_device() {
  DeviceSpec device = describe_current_device();
  // The driver's calls need the context that the runtime binds to a thread on first use.
  check(cudaFree(nullptr), "opening the current GPU");
  return device;
}

PtxPlaces places_of(const GraphOptions& options) {
  PtxPlaces places{.given = embedded_ptx(), .cache = DiskCache::of_user()};
  for (const std::string& path : options.ptx_files) places.given.push_back({path, read_file(path)});
  for (std::size_t i = 0; i < options.ptx_texts.size(); ++i) {
    places.given.push_back({fmt::format("ptx_texts[{}]", i), options.ptx_texts[i]});
  }
  places.search_binaries = options.search_binaries;
  places.binaries = own_binaries();
  // The kernels of the file that holds our CUDA runtime are registered with it, and so name it.
  std::erase(places.binaries, binary_at(reinterpret_cast<void*>(&cudaGraphKernelNodeGetParams)));
  int driver = 0;
  check(cudaDriverGetVersion(&driver), "reading the driver's version");
  places.driver_is_toolkits = driver == CUDART_VERSION;
  if (options.cache_folder) places.cache = {*options.cache_folder};
  return places;
}

GraphKernels gather_kernels_of(const GraphSnapshot& snapshot, const GraphRequest& request) {
  std::vector<cudaGraphNode_t> users(snapshot.kernels.size());
  bool has_transfers = false;
  for (const GraphNode& node : snapshot.nodes) {
    if (node.task.is<KernelLaunch>())
      users[node.kernel] = static_cast<cudaGraphNode_t>(node.task.graph_node);
    has_transfers =
        has_transfers || as_kernel(node.task.work, request.memory) ||
        (node.may_use_allocations && (node.task.is<Memset>() || node.task.is<Memcpy>()));
  }
  const auto variable = [&](std::size_t kernel, const std::string& name) {
    return find_variable(users[kernel], name);
  };
  return gather_kernels(snapshot.kernels, find_ptx(snapshot.kernels, request.places),
                        request.device, request.places.cache, variable, has_transfers,
                        request.framework != nullptr ? request.framework->ptxas : "");
}

}  // namespace

GraphRequest::GraphRequest(cudaGraph_t graph, const GraphOptions& options, const Framework* maker)
    : device(enter_current_device()),
      given(graph != nullptr ? graph
                             : throw InputError("the graph is null; did its capture fail?")),
      framework(maker),
      memory(options, find_allocation,
             maker != nullptr ? maker->temporaries : std::vector<MemoryRange>()),
      places(places_of(options)),
      declarations(options.declarations),
      flat(graph),
      allocations(flat) {
  if (!std::isfinite(options.tune_seconds) || options.tune_seconds <= 0) {
    throw InputError("tune_seconds must be more than 0");
  }
  if (framework != nullptr) places.why_none = "the framework and its libraries ship no PTX";
  if (options.name.empty()) throw InputError("the graph's name is empty");
  for (const FlatGraph::Node& node : flat.nodes) {
    const char* const why = why_fixed(node);
    if (why == nullptr || is_fixed_node_nested) continue;
    fixed_node = why;
    is_fixed_node_nested = node.is_nested;
  }
}

std::string GraphRequest::why_not_copyable() const {
  if (fixed_node != nullptr) {
    return fmt::format("it has {}, which cannot be copied{}", fixed_node,
                       why_not_editable().empty() ? "; optimize_in_place works around it" : "");
  }
  return allocations.obstacle.empty() ? "" : "it has " + allocations.obstacle;
}

std::string GraphRequest::why_not_editable() const {
  if (allocations.has_any) {
    return fmt::format("CUDA lets no node be removed from a graph with an allocation or a free{}",
                       fixed_node == nullptr ? "; optimize makes a new graph" : "");
  }
  return is_fixed_node_nested ? fmt::format("a child graph of it has {}", fixed_node) : "";
}

ImportedGraph::ImportedGraph(const GraphRequest& request)
    : given(request.given),
      original(request.given),
      flat(request.flat),
      allocations(request.allocations),
      moves(allocate_anew()),
      snapshot(read_graph(flat, allocations, moves, request.declarations, request.framework)),
      kernels(gather_kernels_of(snapshot, request)),
      graph(make_mix(snapshot, kernels, request.memory)),
      dependencies(find_dependencies(graph.mix)),
      code(*kernels.program) {}

/// Allocations that the given graph put at one address share it here too, so the new graph needs no
/// more addresses than that one, though it holds them from its start to its end.
AddressMap ImportedGraph::allocate_anew() {
  AddressMap map{allocations.blocks};
  if (!map.from.empty()) new_home = make_graph();
  for (const AddressRange& block : map.from) {
    cudaMemAllocNodeParams wanted{};
    wanted.poolProps = allocations.properties;
    wanted.bytesize = block.bytes();
    cudaGraphNode_t node = nullptr;
    check(cudaGraphAddMemAllocNode(&node, new_home.get(), last_allocation.data(),
                                   last_allocation.size(), &wanted),
          "adding an allocation node");
    last_allocation = {node};
    map.to.push_back(reinterpret_cast<std::uintptr_t>(wanted.dptr));
  }
  return map;
}

}  // namespace fatkernel
