// Ordinary CUDA programs, each up to the point where it has captured its graph.
#pragma once

#include <cstddef>
#include <cstdint>
#include <forward_list>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include <cuda_runtime_api.h>

#include <fatkernel/graph.hpp>

namespace examples {

using fatkernel::check;

enum class Use : std::uint8_t { read, written };

using SharedGraph = std::shared_ptr<CUgraph_st>;

/// Makes a graph from what `queue` puts on `stream`.
SharedGraph capture_graph(cudaStream_t stream, const std::function<void()>& queue);
/// The graph that `stream` is being captured into.
cudaGraph_t graph_under_capture(cudaStream_t stream);
/// Adds a node to the capture of `stream`, as if the stream had queued it.
void capture_node(cudaStream_t stream, cudaGraphNodeParams& parameters);

struct Capture {
  SharedGraph graph{};
  /// Of the graph's conditional nodes, which own them. CUDA has no call that finds a body again.
  std::vector<cudaGraph_t> bodies{};
};

/// Owns a graph and all that it uses. Every array but a slice is an allocation of its own and
/// starts with random values, the same in every run.
class Program {
 public:
  std::vector<fatkernel::NamedBuffer> buffers;
  std::vector<Use> uses;                  ///< One for each buffer.
  fatkernel::GraphOptions options;        ///< What its author would pass to `optimize`.
  unsigned long long instance_flags = 0;  ///< And to cudaGraphInstantiate.

  /// Captures the same work again. It is set if the graph has allocation or conditional nodes,
  /// since such a graph cannot be cloned and has only one instance at a time.
  std::function<Capture()> recapture;
  /// Captures a step, if the program's arguments change from step to step. graph() is step 0.
  std::function<SharedGraph(int step)> capture_step;

  [[nodiscard]] cudaGraph_t graph() const { return graph_.get(); }

  /// Values lie within `scale` of zero.
  float* floats(const std::string& name, std::size_t count, Use use, float scale = 1);
  float* pinned_floats(const std::string& name, std::size_t count, Use use);
  unsigned* integers(const std::string& name, std::size_t count, Use use);
  /// Names a part of another array, and returns `first`.
  float* slice(const std::string& name, float* first, std::size_t count, Use use);

  cudaStream_t new_stream(int priority = 0);
  cudaEvent_t new_event();
  /// Until the program ends.
  void keep(std::shared_ptr<void> resource);

  /// Makes the graph from what `queue` puts on `stream`.
  void capture(cudaStream_t stream, const std::function<void()>& queue);
  /// Takes a graph that is already captured.
  void adopt(SharedGraph graph);

 private:
  enum class Place : std::uint8_t { device, pinned };

  std::uint32_t random_bits();
  std::vector<float> random_floats(std::size_t count, float scale);
  void* add(const std::string& name, Use use, Place place, const void* values, std::size_t bytes);

  std::uint32_t random_state_ = 1;
  std::forward_list<std::shared_ptr<void>> resources_;  // The newest is released first.
  SharedGraph graph_;
};

Program branches();
Program one_stream();
Program chain();
Program tiny_chain();
Program halos();
Program mixed();
Program large();
Program decoder();
Program variables();
Program counters();
Program nested();
Program solver();
Program scratch();
Program library();
Program tokens();

}  // namespace examples
