// Making, running and reading CUDA graphs, as a user would.
#pragma once

#include <atomic>
#include <cstddef>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "tests/api/kernels.hpp"

namespace fatkernel::test {

using Graph = std::shared_ptr<CUgraph_st>;
using Exec = std::shared_ptr<CUgraphExec_st>;
using Event = std::shared_ptr<CUevent_st>;
using Stream = std::shared_ptr<CUstream_st>;
using StreamWork = std::function<void(cudaStream_t)>;

Graph make_graph();
Event make_event();
Stream make_stream(unsigned flags, int priority = 0);
Graph end_capture(cudaStream_t stream);
/// Captures `work` from one stream.
Graph graph_of(const StreamWork& work);
Exec instantiate(cudaGraph_t graph);
/// Queues them on cudaStreamPerThread.
void replay(const Exec& exec, int replays);

int highest_priority();
bool has_memory_pools();
bool has_virtual_memory();

/// The tests do not link the driver. Throws if it lacks the function.
void* find_driver_function(const char* name);

template <class Function, class... Arguments>
void call_driver(const char* name, Arguments... arguments) {
  if (reinterpret_cast<Function*>(find_driver_function(name))(arguments...) != 0) {
    throw std::runtime_error(std::string(name) + " failed");
  }
}

/// Captures streams that fork at the start and join at the end. Memory may be allocated meanwhile.
class Capture {
 public:
  explicit Capture(std::size_t lanes = 1);
  ~Capture();
  Capture(const Capture&) = delete;
  Capture& operator=(const Capture&) = delete;

  [[nodiscard]] cudaStream_t stream(std::size_t lane = 0) const { return streams_.at(lane).get(); }
  cudaEvent_t record(std::size_t lane);
  void wait(std::size_t lane, cudaEvent_t event) const;
  Graph end();

 private:
  std::vector<Stream> streams_;
  std::vector<Event> events_;
  bool has_ended_ = false;
};

// These add a node to a stream that is being captured.

void add_copy(cudaStream_t stream, const void* from, void* to, std::size_t bytes = array_bytes);
void add_memset(cudaStream_t stream, Word* data);
/// Sets `count` elements, each to the low `element_bytes` of `value`.
void add_elements_memset(cudaStream_t stream, void* data, Word value, unsigned element_bytes,
                         std::size_t count);
void add_child(cudaStream_t stream, cudaGraph_t child);
void add_empty_node(cudaStream_t stream);
/// Allocates an array, calls `use`, and frees the array.
void add_temporary(cudaStream_t stream, const std::function<void(Word*)>& use);

struct Loop {
  cudaGraphNode_t node = nullptr;
  cudaGraph_t body = nullptr;  ///< The node owns it.
};
using LoopBody = std::function<void(cudaStream_t, cudaGraphConditionalHandle)>;
/// A while node whose condition starts as true. The body must clear it, as `count_round` does.
Loop add_loop(cudaStream_t stream, const LoopBody& body);

/// A host function's data, which must outlive the graph. It updates `out` from `in`.
struct HostWork {
  const Word* in = nullptr;
  Word* out = nullptr;
  std::atomic<int> calls = 0;
};
void add_host_function(cudaStream_t stream, HostWork& work);

struct Edge {
  cudaGraphNode_t from = nullptr;
  cudaGraphNode_t to = nullptr;
  int from_port = 0;
  int type = 0;

  bool operator==(const Edge&) const = default;
};

std::vector<cudaGraphNode_t> nodes_of(cudaGraph_t graph);
std::vector<cudaGraphNode_t> nodes_of(cudaGraph_t graph, cudaGraphNodeType type);
std::vector<Edge> edges_of(cudaGraph_t graph);
/// How many nodes the longest path has.
std::size_t depth_of(cudaGraph_t graph);
/// Whether a path leads from one node to the other.
bool precedes(cudaGraph_t graph, cudaGraphNode_t from, cudaGraphNode_t to);
/// The one kernel node with this blockDim.x. Throws unless there is exactly one.
cudaGraphNode_t kernel_with_threads(cudaGraph_t graph, unsigned threads);

}  // namespace fatkernel::test
