// Capturing streams into graphs.
#pragma once

#include <mutex>
#include <vector>

#include <cuda_runtime_api.h>

#include "harness/runtime/handles.hpp"

namespace fatkernel {

/// Unloading machine code may spoil a capture on any thread, so whoever does either holds this.
[[nodiscard]] inline std::unique_lock<std::mutex> lock_captures() {
  static std::mutex mutex;
  return std::unique_lock(mutex);
}

/// The graph of what `queue` puts on the stream.
template <class Queue>
Graph capture_from(cudaStream_t stream, const Queue& queue) {
  const auto lock = lock_captures();
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed), "starting a capture");
  cudaGraph_t captured = nullptr;
  try {
    queue();
  } catch (...) {
    cudaStreamEndCapture(stream, &captured);
    Graph(captured).reset();
    throw;
  }
  check(cudaStreamEndCapture(stream, &captured), "ending a capture");
  return Graph(captured);
}

/// Where a stream stands in the graph that it is being captured into.
struct Capture {
  cudaGraph_t graph = nullptr;          ///< Null if the stream is not being captured.
  std::vector<cudaGraphNode_t> ends{};  ///< What the next node would wait for.
  unsigned long long id = 0;            ///< No other capture of this process has it.
};

inline Capture capture_on(cudaStream_t stream) {
  cudaStreamCaptureStatus status{};
  cudaGraph_t graph = nullptr;
  const cudaGraphNode_t* ends = nullptr;
  std::size_t count = 0;
  unsigned long long id = 0;
  check(cudaStreamGetCaptureInfo(stream, &status, &id, &graph, &ends, nullptr, &count),
        "reading a capture");
  if (status != cudaStreamCaptureStatusActive) return {};
  return {graph, {ends, ends + count}, id};
}

inline void continue_capture_from(cudaStream_t stream, std::vector<cudaGraphNode_t> ends) {
  check(cudaStreamUpdateCaptureDependencies(stream, ends.data(), nullptr, ends.size(),
                                            cudaStreamSetCaptureDependencies),
        "setting a node's dependencies");
}

}  // namespace fatkernel
