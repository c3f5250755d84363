#include "harness/runtime/runtime.hpp"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <string>
#include <utility>

namespace fatkernel {
namespace {

using Work = Executable::Work;

template <class Row>
struct RowRange {
  const Row* first;
  const Row* last;

  [[nodiscard]] const Row* begin() const { return first; }
  [[nodiscard]] const Row* end() const { return last; }
};

template <class Row>
RowRange<Row> rows_of(const std::vector<Row>& table, Executable::Rows rows) {
  return {table.data() + rows.first, table.data() + rows.first + rows.count};
}

int attribute_of_device(cudaDeviceAttr attribute) {
  int device = 0;
  int value = 0;
  check(cudaGetDevice(&device), "finding the current device");
  check(cudaDeviceGetAttribute(&value, attribute, device), "reading the device's limits");
  return value;
}

/// Loads a kernel now and not at its first launch, and opts it in to large shared memory. That
/// setting belongs to the function, so it goes to the device's limit and no later call lowers it.
void prepare_function(const void* function, const Executable::Launch& launch) {
  constexpr std::size_t most_portable_cluster = 8;
  cudaFuncAttributes attributes{};
  check(cudaFuncGetAttributes(&attributes, function), "loading a kernel");
  if (launch.cluster.volume() > most_portable_cluster) {
    check(cudaFuncSetAttribute(function, cudaFuncAttributeNonPortableClusterSizeAllowed, 1),
          "allowing large clusters");
  }
  const auto allowed_bytes = static_cast<std::size_t>(attributes.maxDynamicSharedSizeBytes);
  if (launch.shared_bytes <= allowed_bytes) return;
  const int limit = attribute_of_device(cudaDevAttrMaxSharedMemoryPerBlockOptin) -
                    static_cast<int>(attributes.sharedSizeBytes);
  check(cudaFuncSetAttribute(function, cudaFuncAttributeMaxDynamicSharedMemorySize, limit),
        "allowing large shared memory");
}

cudaLaunchAttributeValue& add_attribute(std::vector<cudaLaunchAttribute>& attributes,
                                        cudaLaunchAttributeID id) {
  attributes.emplace_back().id = id;
  return attributes.back().val;
}

std::vector<cudaLaunchAttribute> launch_attributes(const Executable::Launch& launch) {
  std::vector<cudaLaunchAttribute> all;
  if (launch.high_priority) {
    int& priority = add_attribute(all, cudaLaunchAttributePriority).priority;
    check(cudaDeviceGetStreamPriorityRange(nullptr, &priority), "reading the range of priorities");
  } else if (launch.priority != 0) {
    add_attribute(all, cudaLaunchAttributePriority).priority = launch.priority;
  }
  if (launch.carve_out_pct >= 0) {
    add_attribute(all, cudaLaunchAttributePreferredSharedMemoryCarveout).sharedMemCarveout =
        static_cast<unsigned>(launch.carve_out_pct);
  }
  if (launch.cooperative) add_attribute(all, cudaLaunchAttributeCooperative).cooperative = 1;
  if (const Extent cluster = launch.cluster; cluster.volume() > 1) {
    add_attribute(all, cudaLaunchAttributeClusterDimension).clusterDim = {cluster.x, cluster.y,
                                                                          cluster.z};
  }
  return all;
}

cudaGraphEdgeData edge_data(EdgeKind kind) {
  cudaGraphEdgeData data{};
  data.from_port = kind == EdgeKind::programmatic ? cudaGraphKernelNodePortProgrammatic
                                                  : cudaGraphKernelNodePortLaunchCompletion;
  if (kind != EdgeKind::launch_completion) data.type = cudaGraphDependencyTypeProgrammatic;
  return data;
}

dim3 dimensions(Extent extent) { return {extent.x, extent.y, extent.z}; }

}  // namespace

Event make_event(unsigned flags) {
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, flags), "creating an event");
  return Event(event);
}

Graph make_graph() {
  cudaGraph_t graph = nullptr;
  check(cudaGraphCreate(&graph, 0), "creating a graph");
  return Graph(graph);
}

GraphExec instantiate(cudaGraph_t graph, unsigned long long flags) {
  cudaGraphExec_t instance = nullptr;
  check(cudaGraphInstantiate(&instance, graph, flags), "instantiating a graph");
  return GraphExec(instance);
}

Stream make_stream() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "creating a stream");
  return Stream(stream);
}

void queue_copy(const void* from, void* to, std::size_t bytes, cudaStream_t stream) {
  check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream), "queueing a copy");
}

void copy_and_wait(const void* from, void* to, std::size_t bytes) {
  const Stream stream = make_stream();
  queue_copy(from, to, bytes, stream.get());
  check(cudaStreamSynchronize(stream.get()), "copying to the GPU");
}

Modules::Library& Modules::load(const Executable::Module& module) {
  const int capability = (10 * attribute_of_device(cudaDevAttrComputeCapabilityMajor)) +
                         attribute_of_device(cudaDevAttrComputeCapabilityMinor);
  const char* image = (capability == module.compute_capability ? module.cubin : module.ptx).data();
  Library& library = libraries_[image];
  if (library.handle) return library;
  cudaLibrary_t handle = nullptr;
  check(cudaLibraryLoadData(&handle, image, nullptr, nullptr, 0, nullptr, nullptr, 0),
        "loading kernels");
  library.handle.reset(handle);
  return library;
}

Modules::Variable Modules::variable(const Executable::Module& module, std::string_view name,
                                    bool managed) {
  Variable found;
  const std::string symbol(name);
  cudaLibrary_t library = load(module).handle.get();
  check(managed ? cudaLibraryGetManaged(&found.address, &found.bytes, library, symbol.c_str())
                : cudaLibraryGetGlobal(&found.address, &found.bytes, library, symbol.c_str()),
        "finding the variable " + symbol);
  return found;
}

void Modules::set(Variable target, const void* values, cudaStream_t stream) const {
  queue_copy(values, target.address, target.bytes, stream);
  for (auto [copy, end] = copies_.equal_range(target.address); copy != end; ++copy) {
    queue_copy(target.address, copy->second, target.bytes, stream);
  }
}

const void* Modules::function(const Executable& executable, const Executable::Kernel& kernel) {
  if (kernel.compiled != nullptr) return kernel.compiled;
  const Executable::Module& module = executable.modules[kernel.module];
  Library& library = load(module);
  if (!library.is_linked) {
    for (const Executable::Link& link : rows_of(executable.links, module.links)) {
      void* const home = variable(executable.modules[link.home_module], link.variable).address;
      const Variable stand_in = variable(module, link.stand_in);
      copy_and_wait(link.by_address ? static_cast<const void*>(&home) : home, stand_in.address,
                    stand_in.bytes);
      if (!link.by_address) copies_.emplace(home, stand_in.address);
    }
    library.is_linked = true;
  }
  cudaKernel_t found = nullptr;
  const std::string entry(kernel.entry);
  check(cudaLibraryGetKernel(&found, library.handle.get(), entry.c_str()),
        "finding the kernel " + entry);
  return found;
}

LoadedExecutable::LoadedExecutable(Executable executable, Modules& modules,
                                   const std::function<Stream(int partition)>& stream_in)
    : executable_(std::move(executable)) {
  std::vector<const void*> functions;
  functions.reserve(executable_.kernels.size());
  for (const Executable::Kernel& kernel : executable_.kernels) {
    functions.push_back(modules.function(executable_, kernel));
  }
  for (const Executable::Launch& launch : executable_.launches) {
    ReadyLaunch ready{functions[launch.kernel], {}, launch_attributes(launch)};
    prepare_function(ready.function, launch);
    const Executable::Rows offsets = executable_.kernels[launch.kernel].parameter_offsets;
    for (const std::size_t offset : rows_of(executable_.parameter_offsets, offsets)) {
      ready.parameters.push_back(bytes_at({false, launch.parameters + offset}));
    }
    launches_.push_back(std::move(ready));
  }
  if (!executable_.tables.empty()) {
    void* tables = nullptr;
    check(cudaMalloc(&tables, executable_.tables.size()), "allocating the tables");
    tables_.reset(tables);
  }
  if (!executable_.as_graph) order_streams(stream_in);
}

char* LoadedExecutable::bytes_at(Executable::Place place) {
  return &(place.in_tables ? executable_.tables : executable_.parameters)[place.offset];
}

void LoadedExecutable::order_streams(const std::function<Stream(int partition)>& stream_in) {
  const auto made = [](Event& event) {
    if (!event) event = make_event(cudaEventDisableTiming);
    return event.get();
  };
  streams_.resize(executable_.stream_partitions.size());
  order_.resize(executable_.nodes.size());
  std::map<std::size_t, std::size_t> last_on_side_stream;
  for (std::size_t id = 0; id < order_.size(); ++id) {
    const Executable::Node& node = executable_.nodes[id];
    for (const Executable::Edge& edge : rows_of(executable_.edges, node.edges)) {
      if (executable_.nodes[edge.from].stream != node.stream) {
        order_[id].waits.push_back(made(order_[edge.from].done));
      } else if (edge.kind == EdgeKind::programmatic) {
        add_attribute(launches_[node.row].attributes,
                      cudaLaunchAttributeProgrammaticStreamSerialization)
            .programmaticStreamSerializationAllowed = 1;
      }
    }
    if (node.stream == 0) continue;
    if (!streams_[node.stream]) {
      const int partition = executable_.stream_partitions[node.stream];
      streams_[node.stream] = partition < 0 ? make_stream() : stream_in(partition);
      if (node.edges.count == 0) order_[id].waits.push_back(made(fork_));
    }
    last_on_side_stream[node.stream] = id;
  }
  for (const auto& last : last_on_side_stream) joins_.push_back(made(order_[last.second].done));
}

void LoadedExecutable::bind(const Bindings& bindings) {
  relocate(bindings);
  if (tables_) copy_and_wait(executable_.tables.data(), tables_.get(), executable_.tables.size());
}

void LoadedExecutable::queue_tables(cudaStream_t stream) const {
  constexpr std::size_t piece = 64 << 10;  // The host waits for a larger copy of pageable memory.
  const std::string& tables = executable_.tables;
  for (std::size_t at = 0; at < tables.size(); at += piece) {
    queue_copy(&tables[at], static_cast<char*>(tables_.get()) + at,
               std::min(piece, tables.size() - at), stream);
  }
}

void LoadedExecutable::relocate(const Bindings& bindings) {
  const auto resolve = [&](Executable::Address address) {
    return bindings.buffer(address.buffer) + address.offset_bytes;
  };
  for (const auto& [at, target, address] : executable_.relocations) {
    const char* pointer = target == Executable::Target::tables
                              ? static_cast<char*>(tables_.get()) + address.offset_bytes
                              : resolve(address);
    // A prefetch of an address that is not aligned would fault, so kernels skip a null one.
    const bool is_aligned = reinterpret_cast<std::uintptr_t>(pointer) % alignof(Prefetch) == 0;
    if (target == Executable::Target::prefetch && !is_aligned) pointer = nullptr;
    std::memcpy(bytes_at(at), static_cast<const void*>(&pointer), sizeof pointer);
  }

  events_ = bindings.events;
  transfers_.resize(executable_.transfers.size());
  for (std::size_t id = 0; id < executable_.nodes.size(); ++id) {
    const auto [work, row] = std::pair(executable_.nodes[id].work, executable_.nodes[id].row);
    if (work == Work::external) externals_[id] = bindings.external(row);
    if (work == Work::copy) transfers_[row].from = resolve(executable_.transfers[row].from);
    if (work == Work::copy || work == Work::memset) {
      transfers_[row].to = resolve(executable_.transfers[row].to);
    }
  }
}

GraphNodes LoadedExecutable::add_to(cudaGraph_t graph, const GraphNodes& before, GraphNodes* each) {
  std::vector<GraphNodes> added;
  std::vector<bool> is_awaited(executable_.nodes.size());
  for (const Executable::Node& node : executable_.nodes) {
    const RowRange<Executable::Edge> edges = rows_of(executable_.edges, node.edges);
    GraphNodes after = node.edges.count == 0 ? before : GraphNodes();
    for (const auto& [from, kind] : edges) {
      is_awaited[from] = true;
      for (cudaGraphNode_t end : added[from]) {
        // NOLINTNEXTLINE(modernize-use-ranges): this file is C++17.
        const bool is_new = std::find(after.begin(), after.end(), end) == after.end();
        if (kind == EdgeKind::full && is_new) after.push_back(end);
      }
    }
    added.push_back(add_node(added.size(), graph, after));
    for (const auto& [from, kind] : edges) {
      if (kind == EdgeKind::full) continue;
      const cudaGraphEdgeData data = edge_data(kind);
      check(cudaGraphAddDependencies(graph, added[from].data(), added.back().data(), &data, 1),
            "adding an edge");
    }
  }
  GraphNodes ends;
  for (std::size_t id = 0; id < added.size(); ++id) {
    if (each != nullptr) each->push_back(added[id].empty() ? nullptr : added[id].back());
    if (!is_awaited[id]) ends.insert(ends.end(), added[id].begin(), added[id].end());
  }
  return added.empty() ? before : ends;
}

cudaKernelNodeParams LoadedExecutable::kernel_parameters(std::size_t row) {
  const Executable::Launch& launch = executable_.launches[row];
  return {const_cast<void*>(launches_[row].function),
          dimensions(launch.grid),
          dimensions(launch.block),
          static_cast<unsigned>(launch.shared_bytes),
          launches_[row].parameters.data(),
          nullptr};
}

cudaMemsetParams LoadedExecutable::memset_parameters(std::size_t row) const {
  const Executable::Transfer& memset = executable_.transfers[row];
  return {transfers_[row].to, 0, static_cast<unsigned>(memset.value), 1, memset.bytes, 1};
}

void LoadedExecutable::patch(std::size_t id, cudaGraphExec_t instance, cudaGraphNode_t node) {
  const auto [work, row] = std::pair(executable_.nodes[id].work, executable_.nodes[id].row);
  cudaError_t status = cudaSuccess;
  if (work == Work::launch) {
    const cudaKernelNodeParams kernel = kernel_parameters(row);
    status = cudaGraphExecKernelNodeSetParams(instance, node, &kernel);
  } else if (work == Work::copy) {
    status =
        cudaGraphExecMemcpyNodeSetParams1D(instance, node, transfers_[row].to, transfers_[row].from,
                                           executable_.transfers[row].bytes, cudaMemcpyDefault);
  } else if (work == Work::memset) {
    const cudaMemsetParams parameters = memset_parameters(row);
    status = cudaGraphExecMemsetNodeSetParams(instance, node, &parameters);
  }
  check(status, "giving a graph new arguments");
}

GraphNodes LoadedExecutable::add_node(std::size_t id, cudaGraph_t graph, const GraphNodes& after) {
  const std::size_t row = executable_.nodes[id].row;
  cudaGraphNode_t node = nullptr;
  const auto add = [&](auto call, auto... what) {
    check(call(&node, graph, after.data(), after.size(), what...), "adding a graph node");
  };
  switch (executable_.nodes[id].work) {
    case Work::launch: {
      const Executable::Launch& launch = executable_.launches[row];
      const cudaKernelNodeParams kernel = kernel_parameters(row);
      add(cudaGraphAddKernelNode, &kernel);
      for (const cudaLaunchAttribute& attribute : launch_attributes(launch)) {
        check(cudaGraphKernelNodeSetAttribute(node, attribute.id, &attribute.val),
              "setting a kernel node's attribute");
      }
      break;
    }
    case Work::copy:
      add(cudaGraphAddMemcpyNode1D, transfers_[row].to, transfers_[row].from,
          executable_.transfers[row].bytes, cudaMemcpyDefault);
      break;
    case Work::memset: {
      const cudaMemsetParams parameters = memset_parameters(row);
      add(cudaGraphAddMemsetNode, &parameters);
      break;
    }
    case Work::event:
      add(cudaGraphAddEventRecordNode, events_[row]);
      break;
    case Work::external:
      return externals_[id].add(graph, after);
  }
  return {node};
}

LoadedExecutable::Instance LoadedExecutable::make_instance() {
  Instance instance{make_graph(), {}, nullptr};
  add_to(instance.graph.get(), {}, &instance.nodes);
  unsigned long long flags = 0;
  for (const Executable::Launch& launch : executable_.launches) {
    if (launch.high_priority) flags = cudaGraphInstantiateFlagUseNodePriority;
  }
  instance.exec = instantiate(instance.graph.get(), flags);
  return instance;
}

void LoadedExecutable::issue(cudaStream_t origin) {
  if (fork_) check(cudaEventRecord(fork_.get(), origin), "forking streams");
  for (std::size_t id = 0; id < order_.size(); ++id) {
    const Executable::Node& node = executable_.nodes[id];
    cudaStream_t stream = node.stream == 0 ? origin : streams_[node.stream].get();
    for (cudaEvent_t event : order_[id].waits) {
      check(cudaStreamWaitEvent(stream, event, 0), "ordering streams");
    }
    issue_node(id, stream);
    if (order_[id].done) check(cudaEventRecord(order_[id].done.get(), stream), "ordering streams");
    if (node.blocking) check(cudaStreamSynchronize(stream), "waiting for a blocking step");
  }
  for (cudaEvent_t event : joins_) check(cudaStreamWaitEvent(origin, event, 0), "joining streams");
}

void LoadedExecutable::issue_node(std::size_t id, cudaStream_t stream) {
  const std::size_t row = executable_.nodes[id].row;
  switch (executable_.nodes[id].work) {
    case Work::launch: {
      const Executable::Launch& launch = executable_.launches[row];
      ReadyLaunch& ready = launches_[row];
      const cudaLaunchConfig_t config{
          dimensions(launch.grid), dimensions(launch.block),
          launch.shared_bytes,     stream,
          ready.attributes.data(), static_cast<unsigned>(ready.attributes.size())};
      check(cudaLaunchKernelExC(&config, ready.function, ready.parameters.data()),
            "launching a kernel");
      break;
    }
    case Work::copy:
      queue_copy(transfers_[row].from, transfers_[row].to, executable_.transfers[row].bytes,
                 stream);
      break;
    case Work::memset:
      check(cudaMemsetAsync(transfers_[row].to, executable_.transfers[row].value,
                            executable_.transfers[row].bytes, stream),
            "queueing a memset");
      break;
    case Work::event:
      check(cudaEventRecord(events_[row], stream), "recording an event");
      break;
    case Work::external:
      externals_[id].issue(stream);
      break;
  }
}

}  // namespace fatkernel
