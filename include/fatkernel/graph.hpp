// A CUDA graph in, a faster CUDA graph out. Link fatkernel::fatkernel; C++17 is enough.
//
//   const fatkernel::OptimizedGraph faster = fatkernel::optimize(graph);
//   cudaGraphInstantiate(&exec, faster.graph());
//   cudaGraphLaunch(exec, stream);
//
// The functions use the current GPU, and only `optimize_in_place` changes the given graph. They
// never print or exit. They throw an Error: CudaError if a CUDA call fails, NoGpuError, InputError
// for an option or a graph that cannot be used, and UnsupportedError for a graph that cannot be
// compared. Threads may call them at once, each with a graph of its own. Tuning and `compare` then
// wait their turn, and no thread of yours may be capturing while they run.
//
// Later versions may add fields at the end of each struct here.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <cuda_runtime_api.h>

#include <fatkernel/error.hpp>

namespace fatkernel {

/// Memory that the graph uses, on the GPU or the host. To name it is to promise that a kernel
/// which is given a pointer into it stays within it through that pointer. A pointer just past an
/// array's end counts as one into whatever follows, unless the PTX shows that it only steps back.
///
/// Buffers may nest, as a pool and its slices do. A pointer then counts as one into the largest
/// buffer that starts there, or else into the smallest that holds it.
struct NamedBuffer {
  /// What its elements are. `bytes` is for any other type.
  enum class Type : std::uint8_t { bytes, f16, bf16, f32, f64 };

  const void* data = nullptr;  ///< Its first byte. Tuning and `compare` write through it.
  std::size_t bytes = 0;       ///< Its size, in bytes whatever its type.
  std::string name{};          ///< For messages.
  /// Outputs are compared bit for bit, unless they have a floating-point type and a tolerance.
  /// Then |got - want| <= atol + rtol * |want|.
  Type type = Type::bytes;
  double rtol = 0;  ///< The relative tolerance.
  double atol = 0;  ///< The absolute tolerance.
};

/// Bytes on the GPU or the host.
struct MemoryRange {
  const void* data = nullptr;  ///< The first of them.
  std::size_t bytes = 0;       ///< How many there are.
};

/// A promise about nodes whose code cannot be read, such as those of one cuBLAS call: they touch
/// only this memory and those of the graph's allocations that their arguments point into, and
/// neither signal to other work nor wait for it. They keep their order among themselves.
struct Declaration {
  std::vector<cudaGraphNode_t> nodes{};  ///< Of the graph, as from `captured_nodes`.
  std::vector<MemoryRange> reads{};      ///< What they only read.
  std::vector<MemoryRange> writes{};     ///< What they write, and may read too.
  /// Likewise, but tuning need not restore it. Calls that share a workspace keep their order.
  std::vector<MemoryRange> workspace{};
};

/// Calls `queue`, and returns the nodes that it added to the capture of `stream` and that the
/// stream now waits for. Throws InputError if the stream is not being captured.
[[nodiscard]] std::vector<cudaGraphNode_t> captured_nodes(cudaStream_t stream,
                                                          const std::function<void()>& queue);

/// What `optimize` and `compare` may assume and do. The defaults promise nothing about memory.
struct GraphOptions {
  /// Two may nest, but not overlap in part. With them, kernels lose needless edges also where their
  /// addresses depend on data, or their memory or atomics might be shared.
  std::vector<NamedBuffer> buffers{};
  /// The same promise for every pointer and the CUDA allocation that it points into.
  bool kernels_stay_in_allocations = false;

  /// Lets `optimize` run the graph many times, to verify and time its candidates. `buffers` must
  /// then be writable, and hold whatever it writes that cannot be worked out, short of a library's
  /// scratch space. All that it writes is saved and restored, and nothing else may use that
  /// meanwhile. Tuning waits for the GPU, and clears cudaGetLastError. Without it, nothing is
  /// launched.
  bool tune = false;
  /// For about how long a strategy's candidates are tried, in `compare` too. It must be above 0.
  double tune_seconds = 1.5;

  /// Files in which to look for kernels' PTX first, beside what fatkernel_embed_ptx has built in.
  std::vector<std::string> ptx_files{};
  std::vector<std::string> ptx_texts{};  ///< The same, for PTX that is in memory.
  /// Whether to look for the rest in the program's own binaries, with cuobjdump. PTX is checked
  /// against their machine code in any case.
  bool search_binaries = true;

  /// For PTX and machine code. By default $FATKERNEL_CACHE_DIR, or else the user's cache folder.
  /// An empty path keeps nothing.
  std::optional<std::string> cache_folder{};
  std::string save_plan{};  ///< A file to which `optimize` writes the plan that it chose.
  std::string load_plan{};  ///< Such a file, for `optimize` to follow in place of planning.

  std::string name = "graph";    ///< Of the graph, in messages, tables and files' names.
  std::string results_folder{};  ///< Where `compare` writes its files, if anywhere.

  /// Lets `compare` run streams and partitions in the program's context. Streams then leave the
  /// program's graphs slower until that context ends, and the driver loses a few MiB with each
  /// green context. Without it, a strategy that would do either is skipped.
  bool may_alter_process = false;

  /// With them, nodes that have no PTX lose the edges that they do not need too.
  std::vector<Declaration> declarations{};
};

/// What `optimize` did.
struct Account {
  bool changed = false;          ///< Whether the graph was rebuilt to another plan.
  std::string reason{};          ///< Why the graph is not changed. Empty if it is.
  std::size_t nodes_before = 0;  ///< Of the given graph.
  std::size_t nodes_after = 0;   ///< Of the result.
  /// The given graph's GPU time. It is of verified runs, so present only after tuning.
  std::optional<double> original_us{};
  /// The result's, likewise. It equals `original_us` if the graph is not changed.
  std::optional<double> optimized_us{};
  /// For people: all that, what was fused, what was not, and how to mend that. It ends in a
  /// newline.
  std::string text{};
};

namespace detail {
class GraphUpdater;
}

/// What `optimize` returns. Copies share one graph, which goes with the last of them.
class OptimizedGraph {
 public:
  /// Has the effect of the given graph. Instantiate it, clone it or add it as a child graph: what
  /// is made from it needs nothing of this object.
  /// The handle itself is valid only while this object or a copy lives. Do not destroy it.
  ///
  /// If the given graph has a node that cannot be carried over, this is that very graph, and still
  /// yours to destroy. So is a graph that allocates, unless the options promise something about its
  /// memory. That memory must then outlive the result, which does not hold the graph's user
  /// objects.
  [[nodiscard]] cudaGraph_t graph() const { return graph_.get(); }
  /// What was done, and what could not be.
  [[nodiscard]] const Account& account() const { return account_; }

  /// Gives `instance`, made from graph(), the arguments of `recaptured`, which has the shape of the
  /// graph that was optimized. If the plan does not hold for them, it changes nothing and is false;
  /// optimize `recaptured` then. It does not wait for the GPU, launches that are already queued
  /// keep their arguments, and graph() stays as it is. The instance does not take the user objects
  /// of `recaptured`.
  [[nodiscard]] bool update(cudaGraphExec_t instance, cudaGraph_t recaptured) const;
  /// The same, and if it is false, `why_not` gets the reason.
  [[nodiscard]] bool update(cudaGraphExec_t instance, cudaGraph_t recaptured,
                            std::string& why_not) const;

 private:
  friend OptimizedGraph optimize(cudaGraph_t graph, const GraphOptions& options);
  OptimizedGraph(std::shared_ptr<CUgraph_st> graph, Account account,
                 std::shared_ptr<detail::GraphUpdater> updater = {})
      : graph_(std::move(graph)), account_(std::move(account)), updater_(std::move(updater)) {}

  std::shared_ptr<CUgraph_st> graph_;
  Account account_;
  std::shared_ptr<detail::GraphUpdater> updater_;  // Null if the graph is not changed.
};

/// Fuses and overlaps the graph's kernels, where that is safe and expected or measured to gain.
[[nodiscard]] OptimizedGraph optimize(cudaGraph_t graph, const GraphOptions& options = {});

/// The same, but it edits the graph itself. So it serves a graph with a conditional node, that
/// node's body, and frameworks that instantiate their own graphs. The handles of the nodes that it
/// rewrites become invalid. If it throws, the graph is as it was.
Account optimize_in_place(cudaGraph_t graph, const GraphOptions& options = {});

/// What `compare` found.
struct Result {
  /// One way of running the work. Its fields mean what those columns of mixes.csv do.
  struct Row {
    std::string strategy{};           ///< "original" for the given graph.
    std::string status{};             ///< "ok", "wrong" or "skipped". Only an ok row has times.
    std::string plan{};               ///< For people: the plan that was timed.
    std::string note{};               ///< Why it is wrong or skipped, or a caution.
    std::optional<double> gpu_us{};   ///< The typical time on the GPU.
    std::optional<double> wall_us{};  ///< The host's time until the work is done.
    std::optional<double> speedup{};  ///< Over "serial", if that was timed.
  };

  std::vector<Row> rows{};  ///< Find one by its strategy: later versions may add more.
  std::string text{};       ///< For people: the table and the verdict. It ends in a newline.
};

/// Verifies and times the graph, and its work under every strategy. It runs them many times, so it
/// may need `options.buffers` as tuning does. It also throws for a graph that has no work, a node
/// that cannot be carried over, or a node that waits for another branch.
[[nodiscard]] Result compare(cudaGraph_t graph, const GraphOptions& options);

}  // namespace fatkernel
