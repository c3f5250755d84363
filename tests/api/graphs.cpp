#include "tests/api/graphs.hpp"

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
  void* function = nullptr;
  check(cudaGetDriverEntryPointByVersion("cuGraphKernelNodeGetParams", &function, 12000,
                                         cudaEnableDefault),
        "finding a driver function");
  const auto get = reinterpret_cast<decltype(&cuGraphKernelNodeGetParams)>(function);
  CUDA_KERNEL_NODE_PARAMS parameters{};
  if (get == nullptr || get(node, &parameters) != CUDA_SUCCESS) {
    throw std::runtime_error("cannot read a kernel node");
  }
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

Stream make_stream(unsigned flags) {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, flags), "creating a stream");
  return {stream, cudaStreamDestroy};
}

Graph end_capture(cudaStream_t stream) {
  cudaGraph_t graph = nullptr;
  check(cudaStreamEndCapture(stream, &graph), "ending a capture");
  return {graph, cudaGraphDestroy};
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

void add_copy(cudaStream_t stream, const Word* from, Word* to) {
  check(cudaMemcpyAsync(to, from, array_bytes, cudaMemcpyDefault, stream), "adding a copy");
}

void add_memset(cudaStream_t stream, Word* data) {
  check(cudaMemsetAsync(data, 0x5a, array_bytes, stream), "adding a memset");
}

void add_child(cudaStream_t stream, cudaGraph_t child) {
  add_captured_node(stream,
                    [&](auto... place) { return cudaGraphAddChildGraphNode(place..., child); });
}

void add_empty_node(cudaStream_t stream) { add_captured_node(stream, cudaGraphAddEmptyNode); }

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

cudaGraphNode_t kernel_with_threads(cudaGraph_t graph, unsigned threads) {
  std::vector<cudaGraphNode_t> nodes = nodes_of(graph, cudaGraphNodeTypeKernel);
  std::erase_if(nodes, [&](cudaGraphNode_t node) { return threads_of(node) != threads; });
  if (nodes.size() != 1) {
    throw std::runtime_error(fmt::format("{} kernels have {} threads", nodes.size(), threads));
  }
  return nodes[0];
}

}  // namespace fatkernel::test
