#include "tools/recorder/graphs.hpp"

#include <algorithm>
#include <cstring>
#include <vector>

#include "tools/recorder/driver.hpp"

namespace fatkernel::recorder {
namespace {

using record::Operation;

/// A kernel keeps its attributes.
void set_call(Operation& operation, const CUgraphNodeParams& node) {
  if (node.type == CU_GRAPH_NODE_TYPE_KERNEL) {
    const CUDA_KERNEL_NODE_PARAMS_v3& kernel = node.kernel;
    if (!std::holds_alternative<record::LaunchCall>(operation.call))
      operation.call = record::LaunchCall();
    auto& launch = std::get<record::LaunchCall>(operation.call);
    CUfunction given = kernel.kern != nullptr && kernel.func == nullptr
                           ? reinterpret_cast<CUfunction>(kernel.kern)
                           : kernel.func;
    CUfunction function = loaded_function(given);
    launch.function = kernel.kern != nullptr ? static_cast<void*>(kernel.kern) : given;
    launch.shape.grid = {kernel.gridDimX, kernel.gridDimY, kernel.gridDimZ};
    launch.shape.block = {kernel.blockDimX, kernel.blockDimY, kernel.blockDimZ};
    launch.shape.shared_bytes = kernel.sharedMemBytes;
    launch.arguments = arguments_of(function, kernel.kernelParams, kernel.extra);
    add_function_attributes(function, launch.shape);
  } else if (node.type == CU_GRAPH_NODE_TYPE_MEMCPY) {
    operation.call = copy_of(node.memcpy.copyParams);
  } else if (node.type == CU_GRAPH_NODE_TYPE_MEMSET) {
    const CUDA_MEMSET_NODE_PARAMS_v2& memset = node.memset;
    operation.call = record::FillCall{
        {memset.dst, memset.pitch},
        {memset.width * memset.elementSize, std::max<std::size_t>(memset.height, 1)},
        memset.elementSize,
        memset.value};
  } else if (node.type == CU_GRAPH_NODE_TYPE_GRAPH) {
    throw InputError("launches a graph whose child graph was replaced");
  }
}

}  // namespace

CUgraphNodeParams blank_node(CUgraphNodeType type) {
  CUgraphNodeParams parameters;
  std::memset(&parameters, 0, sizeof parameters);
  parameters.type = type;
  return parameters;
}

CUgraphNodeParams node_parameters(const CUDA_KERNEL_NODE_PARAMS& kernel) {
  CUgraphNodeParams parameters = blank_node(CU_GRAPH_NODE_TYPE_KERNEL);
  static_assert(sizeof parameters.kernel == sizeof kernel);
  std::memcpy(static_cast<void*>(&parameters.kernel), &kernel, sizeof kernel);
  return parameters;
}

CUgraphNodeParams node_parameters(CUevent recorded) {
  CUgraphNodeParams parameters = blank_node(CU_GRAPH_NODE_TYPE_EVENT_RECORD);
  parameters.eventRecord.event = recorded;
  return parameters;
}

CUgraphNodeParams node_parameters(const CUDA_MEMCPY3D& copy) {
  CUgraphNodeParams parameters = blank_node(CU_GRAPH_NODE_TYPE_MEMCPY);
  parameters.memcpy.copyParams = copy;
  return parameters;
}

CUgraphNodeParams node_parameters(const CUDA_MEMSET_NODE_PARAMS& memset) {
  CUgraphNodeParams parameters = blank_node(CU_GRAPH_NODE_TYPE_MEMSET);
  parameters.memset = {memset.dst,   memset.pitch,  memset.value, memset.elementSize,
                       memset.width, memset.height, nullptr};
  return parameters;
}

// NOLINTNEXTLINE(misc-no-recursion): child graphs nest.
void GraphInstances::read_node(CUgraphNode node, Instance& into) {
  record::Work& work = into.work;
  const std::size_t index = into.operations.at(node);
  CUgraphNodeType type{};
  FATKERNEL_DO(cuGraphNodeGetType, node, &type);
  switch (type) {
    case CU_GRAPH_NODE_TYPE_KERNEL: {
      record::LaunchCall launch;
      for (const CUlaunchAttributeID id :
           {CU_LAUNCH_ATTRIBUTE_COOPERATIVE, CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
            CU_LAUNCH_ATTRIBUTE_PRIORITY}) {
        CUlaunchAttribute attribute{};
        attribute.id = id;
        if (FATKERNEL_ASK(cuGraphKernelNodeGetAttribute, node, id, &attribute.value) ==
            CUDA_SUCCESS)
          add_launch_attribute(attribute, launch.shape);
      }
      CUDA_KERNEL_NODE_PARAMS kernel{};
      FATKERNEL_DO(cuGraphKernelNodeGetParams, node, &kernel);
      work.operations[index].call = launch;
      return set_call(work.operations[index], node_parameters(kernel));
    }
    case CU_GRAPH_NODE_TYPE_MEMCPY: {
      CUgraphNodeParams copy = blank_node(type);
      FATKERNEL_DO(cuGraphMemcpyNodeGetParams, node, &copy.memcpy.copyParams);
      return set_call(work.operations[index], copy);
    }
    case CU_GRAPH_NODE_TYPE_MEMSET: {
      CUDA_MEMSET_NODE_PARAMS memset{};
      FATKERNEL_DO(cuGraphMemsetNodeGetParams, node, &memset);
      return set_call(work.operations[index], node_parameters(memset));
    }
    case CU_GRAPH_NODE_TYPE_GRAPH: {
      CUgraph child = nullptr;
      FATKERNEL_DO(cuGraphChildGraphNodeGetGraph, node, &child);
      work.operations.push_back({.after = work.operations[index].after});
      return read(child, work.operations.size() - 1, index, into);
    }
    case CU_GRAPH_NODE_TYPE_MEM_ALLOC: {
      CUDA_MEM_ALLOC_NODE_PARAMS allocation{};
      FATKERNEL_DO(cuGraphMemAllocNodeGetParams, node, &allocation);
      work.allocations.push_back({allocation.dptr, allocation.dptr + allocation.bytesize});
      return;
    }
    case CU_GRAPH_NODE_TYPE_HOST:
      work.calls_host = true;
      return;
    case CU_GRAPH_NODE_TYPE_WAIT_EVENT:
      work.waits_for_events = true;
      return;
    case CU_GRAPH_NODE_TYPE_EVENT_RECORD: {
      CUgraphNodeParams event = blank_node(type);
      FATKERNEL_DO(cuGraphEventRecordNodeGetEvent, node, &event.eventRecord.event);
      into.events[index] = event.eventRecord.event;
      return;
    }
    case CU_GRAPH_NODE_TYPE_EMPTY:
    case CU_GRAPH_NODE_TYPE_MEM_FREE:
      return;
    default:
      throw InputError("launches a graph with a conditional, semaphore or stream memory node");
  }
}

/// The graph's nodes come between two empty operations.
// NOLINTNEXTLINE(misc-no-recursion): child graphs nest.
void GraphInstances::read(CUgraph graph, std::size_t entry, std::size_t exit, Instance& into) {
  std::vector<Operation>& operations = into.work.operations;
  std::size_t count = 0;
  FATKERNEL_DO(cuGraphGetNodes, graph, nullptr, &count);
  std::vector<CUgraphNode> nodes(count);
  if (count > 0) FATKERNEL_DO(cuGraphGetNodes, graph, nodes.data(), &count);
  for (CUgraphNode node : nodes) {
    into.operations[node] = operations.size();
    operations.emplace_back();
  }
  FATKERNEL_DO(cuGraphGetEdges, graph, nullptr, nullptr, nullptr, &count);
  std::vector<CUgraphNode> from(count), to(count);
  std::vector<CUgraphEdgeData> kinds(count);
  if (count > 0) FATKERNEL_DO(cuGraphGetEdges, graph, from.data(), to.data(), kinds.data(), &count);
  for (std::size_t i = 0; i < count; ++i) {
    Operation& later = operations[into.operations.at(to[i])];
    later.after.push_back(into.operations.at(from[i]));
    if (kinds[i].from_port == CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC)
      later.programmatic.push_back(later.after.back());
  }
  const std::set<CUgraphNode> awaited(from.begin(), from.end());
  for (CUgraphNode node : nodes) {
    const std::size_t index = into.operations.at(node);
    if (operations[index].after.empty()) operations[index].after = {entry};
    if (!awaited.contains(node)) operations[exit].after.push_back(index);
    read_node(node, into);
  }
}

void GraphInstances::add(CUgraphExec instance, CUgraph graph) {
  Instance& added = instances_[instance] = {{.operations = {{}, {}}, .is_graph = true}};
  try {
    read(graph, 0, 1, added);
    for (const Operation& operation : added.work.operations) {
      if (const auto* launch = std::get_if<record::LaunchCall>(&operation.call))
        added.signature = (added.signature * 1'000'003) + std::hash<void*>()(launch->function);
    }
  } catch (const InputError& error) {
    added.work.obstacle = error.what();
  }
}

/// Later calls still name the nodes of the first graph, which has the same shape.
void GraphInstances::update(CUgraphExec instance, CUgraph graph) {
  Instance first = std::move(instances_[instance]);
  add(instance, graph);
  first.events = std::move(instances_[instance].events);
  first.work = std::move(instances_[instance].work);
  instances_[instance] = std::move(first);
}

void GraphInstances::set(CUgraphExec instance, CUgraphNode node,
                         const CUgraphNodeParams& parameters) {
  Instance& own = instances_[instance];
  const auto index = own.operations.find(node);
  try {
    if (index == own.operations.end() || index->second >= own.work.operations.size())
      throw InputError("launches a graph with an update that could not be followed");
    if (parameters.type == CU_GRAPH_NODE_TYPE_EVENT_RECORD)
      own.events[index->second] = parameters.eventRecord.event;
    set_call(own.work.operations[index->second], parameters);
  } catch (const InputError& error) {
    if (own.work.obstacle.empty()) own.work.obstacle = error.what();
  }
}

void GraphInstances::set_enabled(CUgraphExec instance, CUgraphNode node, bool is_enabled) {
  Instance& own = instances_[instance];
  const auto index = own.operations.find(node);
  if (index == own.operations.end()) return;
  own.disabled.erase(index->second);
  if (!is_enabled) own.disabled.insert(index->second);
}

std::uint64_t GraphInstances::signature_of(CUgraphExec instance) const {
  const auto found = instances_.find(instance);
  return found != instances_.end() ? found->second.signature : 0;
}

record::Work GraphInstances::work_of(CUgraphExec instance) const {
  const auto found = instances_.find(instance);
  if (found == instances_.end())
    return {.obstacle = "launches a graph that was not seen to be made"};
  record::Work work = found->second.work;
  if (!work.obstacle.empty()) return work;
  for (const auto& [index, event] : found->second.events) work.events.push_back(event);
  for (const std::size_t index : found->second.disabled) work.operations[index].call = {};
  return work;
}

}  // namespace fatkernel::recorder
