#include "program.hpp"

#include <utility>

namespace examples {

SharedGraph capture_graph(cudaStream_t stream, const std::function<void()>& queue) {
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal), "starting the capture");
  cudaGraph_t graph = nullptr;
  try {
    queue();
    check(cudaGetLastError(), "launching");
  } catch (...) {
    // A capture that stayed open would make the process's later calls fail too.
    if (cudaStreamEndCapture(stream, &graph) == cudaSuccess) cudaGraphDestroy(graph);
    throw;
  }
  check(cudaStreamEndCapture(stream, &graph), "ending the capture");
  return {graph, cudaGraphDestroy};
}

cudaGraph_t graph_under_capture(cudaStream_t stream) {
  cudaStreamCaptureStatus status{};
  cudaGraph_t graph = nullptr;
  check(cudaStreamGetCaptureInfo(stream, &status, nullptr, &graph), "reading the capture");
  return graph;
}

void capture_node(cudaStream_t stream, cudaGraphNodeParams& parameters) {
  cudaStreamCaptureStatus status{};
  cudaGraph_t graph = nullptr;
  const cudaGraphNode_t* after = nullptr;
  const cudaGraphEdgeData* edges = nullptr;
  std::size_t count = 0;
  check(cudaStreamGetCaptureInfo(stream, &status, nullptr, &graph, &after, &edges, &count),
        "reading the capture");
  cudaGraphNode_t node = nullptr;
  check(cudaGraphAddNode(&node, graph, after, edges, count, &parameters), "adding a node");
  check(cudaStreamUpdateCaptureDependencies(stream, &node, nullptr, 1,
                                            cudaStreamSetCaptureDependencies),
        "continuing the capture after a node");
}

float* Program::floats(const std::string& name, std::size_t count, Use use, float scale) {
  const std::vector<float> values = random_floats(count, scale);
  return static_cast<float*>(add(name, use, Place::device, values.data(), count * sizeof(float)));
}

float* Program::pinned_floats(const std::string& name, std::size_t count, Use use) {
  const std::vector<float> values = random_floats(count, 1);
  return static_cast<float*>(add(name, use, Place::pinned, values.data(), count * sizeof(float)));
}

unsigned* Program::integers(const std::string& name, std::size_t count, Use use) {
  std::vector<unsigned> values(count);
  for (unsigned& value : values) value = random_bits();
  return static_cast<unsigned*>(
      add(name, use, Place::device, values.data(), count * sizeof(unsigned)));
}

float* Program::slice(const std::string& name, float* first, std::size_t count, Use use) {
  buffers.push_back({.data = first, .bytes = count * sizeof(float), .name = name});
  uses.push_back(use);
  return first;
}

cudaStream_t Program::new_stream(int priority) {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, priority),
        "creating a stream");
  keep({stream, cudaStreamDestroy});
  return stream;
}

cudaEvent_t Program::new_event() {
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "creating an event");
  keep({event, cudaEventDestroy});
  return event;
}

void Program::keep(std::shared_ptr<void> resource) { resources_.push_front(std::move(resource)); }

void Program::capture(cudaStream_t stream, const std::function<void()>& queue) {
  adopt(capture_graph(stream, queue));
}

void Program::adopt(SharedGraph graph) {
  // cudaMemcpy may return before the arrays are filled, and these streams would not wait for it.
  check(cudaDeviceSynchronize(), "filling the arrays");
  graph_ = std::move(graph);
}

std::uint32_t Program::random_bits() {
  random_state_ = (1664525 * random_state_) + 1013904223;
  return random_state_;
}

std::vector<float> Program::random_floats(std::size_t count, float scale) {
  std::vector<float> values(count);
  for (float& value : values) {
    value = scale * ((static_cast<float>(random_bits() >> 8) * 0x1p-23F) - 1);
  }
  return values;
}

void* Program::add(const std::string& name, Use use, Place place, const void* values,
                   std::size_t bytes) {
  const bool pinned = place == Place::pinned;
  void* data = nullptr;
  check(pinned ? cudaMallocHost(&data, bytes) : cudaMalloc(&data, bytes), "allocating " + name);
  keep({data, pinned ? cudaFreeHost : cudaFree});
  check(cudaMemcpy(data, values, bytes, cudaMemcpyDefault), "filling " + name);
  buffers.push_back({.data = data, .bytes = bytes, .name = name});
  uses.push_back(use);
  return data;
}

}  // namespace examples
