#include "tests/api/graphs.hpp"

#include <set>

#include <cuda.h>
#include <fmt/core.h>

#include <fatkernel/error.hpp>

namespace fatkernel::test {
namespace {

/// `add` makes a node in a graph, after some dependencies.
template <class Add>
void add_captured_node(cudaStream_t stream, const Add& add) {
  cudaStreamCaptureStatus status{};
  cudaGraph_t graph = nullptr;
  const cudaGraphNode_t* dependencies = nullptr;
  std::size_t count = 0;
  check(cudaStreamGetCaptureInfo(stream, &status, nullptr, &graph, &dependencies, nullptr, &count),
        "asking about a capture");
  cudaGraphNode_t node = nullptr;
  check(add(&node, graph, count == 0 ? nullptr : dependencies, count), "adding a node");
  check(cudaStreamUpdateCaptureDependencies(stream, &node, nullptr, 1,
                                            cudaStreamSetCaptureDependencies),
        "going on after a node");
}

void do_host_work(void* data) {
  HostWork& work = *static_cast<HostWork*>(data);
  for (unsigned i = 0; i < array_words; i += 8) work.out[i] = mixed(work.out[i] + work.in[i]);
  ++work.calls;
}

/// The runtime's own call fails for kernels that the runtime did not load.
unsigned threads_of(cudaGraphNode_t node) {
  CUDA_KERNEL_NODE_PARAMS parameters{};
  call_driver<decltype(cuGraphKernelNodeGetParams)>("cuGraphKernelNodeGetParams", node,
                                                    &parameters);
  return parameters.blockDimX;
}

}  // namespace

Graph make_graph() {
  cudaGraph_t graph = nullptr;
  check(cudaGraphCreate(&graph, 0), "creating a graph");
  return {graph, cudaGraphDestroy};
}

Event make_event() {
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "creating an event");
  return {event, cudaEventDestroy};
}

Stream make_stream(unsigned flags, int priority) {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithPriority(&stream, flags, priority), "creating a stream");
  return {stream, cudaStreamDestroy};
}

Graph end_capture(cudaStream_t stream) {
  cudaGraph_t graph = nullptr;
  check(cudaStreamEndCapture(stream, &graph), "ending a capture");
  return {graph, cudaGraphDestroy};
}

Graph graph_of(const StreamWork& work) {
  Capture capture;
  work(capture.stream());
  return capture.end();
}

Exec instantiate(cudaGraph_t graph) {
  cudaGraphExec_t exec = nullptr;
  check(cudaGraphInstantiate(&exec, graph), "instantiating a graph");
  return {exec, cudaGraphExecDestroy};
}

void replay(const Exec& exec, int replays) {
  for (int i = 0; i < replays; ++i) {
    check(cudaGraphLaunch(exec.get(), cudaStreamPerThread), "launching a graph");
  }
}

int highest_priority() {
  int lowest = 0;
  int highest = 0;
  check(cudaDeviceGetStreamPriorityRange(&lowest, &highest), "asking for priorities");
  return highest;
}

bool has_memory_pools() {
  int supported = 0;
  check(cudaDeviceGetAttribute(&supported, cudaDevAttrMemoryPoolsSupported, 0), "asking the GPU");
  return supported != 0;
}

bool has_virtual_memory() {
  int supported = 0;
  call_driver<decltype(cuDeviceGetAttribute)>(
      "cuDeviceGetAttribute", &supported, CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED,
      0);
  return supported != 0;
}

void* find_driver_function(const char* name) {
  void* function = nullptr;
  check(cudaGetDriverEntryPointByVersion(name, &function, 12000, cudaEnableDefault),
        "finding a driver function");
  if (function == nullptr) throw std::runtime_error(fmt::format("the driver has no {}", name));
  return function;
}

Capture::Capture(std::size_t lanes) {
  while (streams_.size() < lanes) streams_.push_back(make_stream(cudaStreamNonBlocking));
  check(cudaStreamBeginCapture(stream(), cudaStreamCaptureModeRelaxed), "beginning a capture");
  for (std::size_t lane = 1; lane < lanes; ++lane) wait(lane, record(0));
}

Capture::~Capture() {
  if (has_ended_) return;
  cudaGraph_t graph = nullptr;
  if (cudaStreamEndCapture(streams_[0].get(), &graph) == cudaSuccess) cudaGraphDestroy(graph);
  cudaGetLastError();
}

cudaEvent_t Capture::record(std::size_t lane) {
  cudaEvent_t event = events_.emplace_back(make_event()).get();
  check(cudaEventRecord(event, stream(lane)), "recording an event");
  return event;
}

void Capture::wait(std::size_t lane, cudaEvent_t event) const {
  check(cudaStreamWaitEvent(stream(lane), event), "waiting for an event");
}

Graph Capture::end() {
  for (std::size_t lane = 1; lane < streams_.size(); ++lane) wait(0, record(lane));
  has_ended_ = true;
  return end_capture(stream());
}

void add_copy(cudaStream_t stream, const void* from, void* to, std::size_t bytes) {
  check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream), "adding a copy");
}

void add_memset(cudaStream_t stream, Word* data) {
  check(cudaMemsetAsync(data, 0x5a, array_bytes, stream), "adding a memset");
}

void add_elements_memset(cudaStream_t stream, void* data, Word value, unsigned element_bytes,
                         std::size_t count) {
  const Word mask = ~Word{0} >> (8 * (sizeof(Word) - element_bytes));
  const cudaMemsetParams fill{data, 0, value & mask, element_bytes, count, 1};
  add_captured_node(stream, [&](auto... place) { return cudaGraphAddMemsetNode(place..., &fill); });
}

void add_child(cudaStream_t stream, cudaGraph_t child) {
  add_captured_node(stream,
                    [&](auto... place) { return cudaGraphAddChildGraphNode(place..., child); });
}

void add_empty_node(cudaStream_t stream) { add_captured_node(stream, cudaGraphAddEmptyNode); }

void add_temporary(cudaStream_t stream, const std::function<void(Word*)>& use) {
  void* data = nullptr;
  check(cudaMallocAsync(&data, array_bytes, stream), "adding an allocation");
  use(static_cast<Word*>(data));
  check(cudaFreeAsync(data, stream), "adding a free");
}

Loop add_loop(cudaStream_t stream, const LoopBody& body) {
  Loop loop;
  cudaGraphConditionalHandle condition = 0;
  add_captured_node(stream, [&](cudaGraphNode_t* node, cudaGraph_t graph,
                                const cudaGraphNode_t* dependencies, std::size_t count) {
    check(cudaGraphConditionalHandleCreate(&condition, graph, 1, cudaGraphCondAssignDefault),
          "creating a condition");
    cudaGraphNodeParams parameters{};
    parameters.type = cudaGraphNodeTypeConditional;
    parameters.conditional.handle = condition;
    parameters.conditional.type = cudaGraphCondTypeWhile;
    parameters.conditional.size = 1;
    const cudaError_t status =
        cudaGraphAddNode(node, graph, dependencies, nullptr, count, &parameters);
    if (status == cudaSuccess) loop = {*node, parameters.conditional.phGraph_out[0]};
    return status;
  });
  const Stream inner = make_stream(cudaStreamNonBlocking);
  check(cudaStreamBeginCaptureToGraph(inner.get(), loop.body, nullptr, nullptr, 0,
                                      cudaStreamCaptureModeRelaxed),
        "beginning to capture a body");
  body(inner.get(), condition);
  cudaGraph_t captured = nullptr;
  check(cudaStreamEndCapture(inner.get(), &captured), "ending a body's capture");
  return loop;
}

void add_host_function(cudaStream_t stream, HostWork& work) {
  check(cudaLaunchHostFunc(stream, do_host_work, &work), "adding a host function");
}

std::vector<cudaGraphNode_t> nodes_of(cudaGraph_t graph) {
  std::size_t count = 0;
  check(cudaGraphGetNodes(graph, nullptr, &count), "counting nodes");
  std::vector<cudaGraphNode_t> nodes(count);
  if (count > 0) check(cudaGraphGetNodes(graph, nodes.data(), &count), "listing nodes");
  return nodes;
}

std::vector<cudaGraphNode_t> nodes_of(cudaGraph_t graph, cudaGraphNodeType type) {
  std::vector<cudaGraphNode_t> nodes = nodes_of(graph);
  std::erase_if(nodes, [&](cudaGraphNode_t node) {
    cudaGraphNodeType own{};
    check(cudaGraphNodeGetType(node, &own), "asking for a node's type");
    return own != type;
  });
  return nodes;
}

std::vector<Edge> edges_of(cudaGraph_t graph) {
  std::size_t count = 0;
  check(cudaGraphGetEdges(graph, nullptr, nullptr, nullptr, &count), "counting edges");
  if (count == 0) return {};
  std::vector<cudaGraphNode_t> from(count);
  std::vector<cudaGraphNode_t> to(count);
  std::vector<cudaGraphEdgeData> data(count);
  check(cudaGraphGetEdges(graph, from.data(), to.data(), data.data(), &count), "listing edges");
  std::vector<Edge> edges(count);
  for (std::size_t i = 0; i < count; ++i) {
    edges[i] = {from[i], to[i], data[i].from_port, data[i].type};
  }
  return edges;
}

std::size_t depth_of(cudaGraph_t graph) {
  const std::vector<cudaGraphNode_t> nodes = nodes_of(graph);
  const std::vector<Edge> edges = edges_of(graph);
  std::size_t depth = 0;
  // The nodes at which a path of depth + 1 nodes ends.
  for (std::set ends(nodes.begin(), nodes.end()); !ends.empty(); ++depth) {
    std::set<cudaGraphNode_t> next;
    for (const Edge& edge : edges) {
      if (ends.contains(edge.from)) next.insert(edge.to);
    }
    ends = std::move(next);
  }
  return depth;
}

bool precedes(cudaGraph_t graph, cudaGraphNode_t from, cudaGraphNode_t to) {
  const std::vector<Edge> edges = edges_of(graph);
  std::set<cudaGraphNode_t> reached;
  for (bool has_grown = true; has_grown;) {
    has_grown = false;
    for (const Edge& edge : edges) {
      if ((edge.from == from || reached.contains(edge.from)) && reached.insert(edge.to).second) {
        has_grown = true;
      }
    }
  }
  return reached.contains(to);
}

cudaGraphNode_t kernel_with_threads(cudaGraph_t graph, unsigned threads) {
  std::vector<cudaGraphNode_t> nodes = nodes_of(graph, cudaGraphNodeTypeKernel);
  std::erase_if(nodes, [&](cudaGraphNode_t node) { return threads_of(node) != threads; });
  if (nodes.size() != 1) {
    throw std::runtime_error(fmt::format("{} kernels have {} threads", nodes.size(), threads));
  }
  return nodes[0];
}

}  // namespace fatkernel::test
