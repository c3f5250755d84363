// The runtime loads an Executable, binds it to buffers, and builds its graph node by node or issues
// it on streams. Exports embed this file and runtime.cpp, so both are C++17 and need only the CUDA
// runtime and a function `check`.
#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <string_view>
#include <type_traits>
#include <vector>

#include <cuda_runtime_api.h>

#include <fatkernel/detail/outside_capture.hpp>
#include <fatkernel/error.hpp>

#include "harness/model/executable.hpp"

namespace fatkernel {

template <auto destroy>
struct Destroy {
  template <class Handle>
  void operator()(Handle handle) const {
    const detail::OutsideCapture guard;
    destroy(handle);
  }
};

template <class Handle, auto destroy>
using Owner = std::unique_ptr<std::remove_pointer_t<Handle>, Destroy<destroy>>;

using Event = Owner<cudaEvent_t, cudaEventDestroy>;
using Graph = Owner<cudaGraph_t, cudaGraphDestroy>;
using GraphExec = Owner<cudaGraphExec_t, cudaGraphExecDestroy>;
using Stream = Owner<cudaStream_t, cudaStreamDestroy>;
using GraphNodes = std::vector<cudaGraphNode_t>;

/// Queues work on a stream and does nothing else. It owns what it needs.
using Enqueue = std::function<void(cudaStream_t)>;

Event make_event(unsigned flags);
Graph make_graph();
GraphExec instantiate(cudaGraph_t graph, unsigned long long flags = 0);
/// A stream that does not synchronise with the legacy default stream.
Stream make_stream();
/// Between any two kinds of memory.
void queue_copy(const void* from, void* to, std::size_t bytes, cudaStream_t stream);
void copy_and_wait(const void* from, void* to, std::size_t bytes);

/// Loads each module when it is first asked for. Executables that share this share their variables.
class Modules {
 public:
  struct Variable {
    void* address = nullptr;
    std::size_t bytes = 0;
  };

  /// A __device__, __managed__ or __constant__ variable. A fused module copies a constant when it
  /// is loaded, so from then on change that with `set`.
  Variable variable(const Executable::Module& module, std::string_view name, bool managed = false);
  void set(Variable target, const void* values, cudaStream_t stream) const;

  const void* function(const Executable& executable, const Executable::Kernel& kernel);

 private:
  struct Library {
    Owner<cudaLibrary_t, cudaLibraryUnload> handle;
    bool is_linked = false;
  };

  Library& load(const Executable::Module& module);

  std::map<const char*, Library> libraries_;  // By the address of the cubin or the PTX.
  std::multimap<void*, void*> copies_;        // Of constants.
};

/// Work that an Executable only places, such as a library call.
struct ExternalWork {
  Enqueue issue;
  /// Adds it to a graph behind some nodes, and returns the nodes that it ends in.
  std::function<GraphNodes(cudaGraph_t, const GraphNodes&)> add;
};

/// What an Executable's numbers stand for.
struct Bindings {
  std::function<char*(std::size_t buffer)> buffer{};
  std::function<ExternalWork(std::size_t task)> external{};
  std::vector<cudaEvent_t> events{};
};

/// An Executable on the current GPU. Its runs must not overlap if it has a work queue.
class LoadedExecutable {
 public:
  /// `modules` must outlive this and its graphs. `stream_in` makes a stream in a partition.
  LoadedExecutable(Executable executable, Modules& modules,
                   const std::function<Stream(int partition)>& stream_in = {});
  LoadedExecutable(const LoadedExecutable&) = delete;
  LoadedExecutable& operator=(const LoadedExecutable&) = delete;

  [[nodiscard]] const Executable& executable() const { return executable_; }
  /// For changing arguments, which the next `bind` puts into effect.
  char* bytes_at(Executable::Place place);

  /// Puts the addresses in place and uploads the tables, so no run may be under way.
  void bind(const Bindings& bindings);
  /// The two halves of `bind`, for runs that are under way. The second must be queued behind them.
  void relocate(const Bindings& bindings);
  void queue_tables(cudaStream_t stream) const;

  /// Adds the nodes to `graph`, behind `before`, and returns those that nothing waits for. The
  /// graph needs this object only if the Executable has tables. `each` gets one for each node.
  GraphNodes add_to(cudaGraph_t graph, const GraphNodes& before = {}, GraphNodes* each = nullptr);

  struct Instance {
    Graph graph;
    GraphNodes nodes;
    GraphExec exec;
  };
  /// Instantiates a graph of just those nodes.
  Instance make_instance();
  /// Gives a launch, copy or memset of an instance its present arguments. Queued runs keep theirs.
  void patch(std::size_t id, cudaGraphExec_t instance, cudaGraphNode_t node);

  /// For an Executable that is not `as_graph`. The other streams fork from `origin` and rejoin it.
  void issue(cudaStream_t origin);

 private:
  struct ReadyLaunch {
    const void* function;
    std::vector<void*> parameters;
    std::vector<cudaLaunchAttribute> attributes;
  };
  struct ReadyTransfer {
    const char* from;
    char* to;
  };
  struct StreamOrder {
    std::vector<cudaEvent_t> waits;
    Event done;  // Only if another stream waits for the node.
  };

  void order_streams(const std::function<Stream(int partition)>& stream_in);
  cudaKernelNodeParams kernel_parameters(std::size_t row);
  [[nodiscard]] cudaMemsetParams memset_parameters(std::size_t row) const;
  GraphNodes add_node(std::size_t id, cudaGraph_t graph, const GraphNodes& after);
  void issue_node(std::size_t id, cudaStream_t stream);

  Executable executable_;
  Owner<void*, cudaFree> tables_;
  std::vector<ReadyLaunch> launches_;
  std::vector<ReadyTransfer> transfers_;
  std::vector<cudaEvent_t> events_;
  std::map<std::size_t, ExternalWork> externals_;  // By node.

  std::vector<Stream> streams_;     // The first is null, and stands for the caller's.
  std::vector<StreamOrder> order_;  // For each node.
  Event fork_;
  std::vector<cudaEvent_t> joins_;
};

}  // namespace fatkernel
