// Making, running and reading CUDA graphs, as a user would.
#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <vector>

#include "tests/api/kernels.hpp"

namespace fatkernel::test {

using Graph = std::shared_ptr<CUgraph_st>;
using Exec = std::shared_ptr<CUgraphExec_st>;
using Event = std::shared_ptr<CUevent_st>;
using Stream = std::shared_ptr<CUstream_st>;

Graph make_graph();
Event make_event();
Stream make_stream(unsigned flags);
Graph end_capture(cudaStream_t stream);
Exec instantiate(cudaGraph_t graph);
/// Queues them on cudaStreamPerThread.
void replay(const Exec& exec, int replays);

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

void add_copy(cudaStream_t stream, const Word* from, Word* to);
void add_memset(cudaStream_t stream, Word* data);
void add_child(cudaStream_t stream, cudaGraph_t child);
void add_empty_node(cudaStream_t stream);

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
/// The one kernel node with this blockDim.x. Throws unless there is exactly one.
cudaGraphNode_t kernel_with_threads(cudaGraph_t graph, unsigned threads);

}  // namespace fatkernel::test
