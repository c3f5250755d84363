// OptimizedGraph::update, for a graph that was changed.
#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "harness/api/graph_builder.hpp"
#include "harness/import/cuda_graph/dropped_edges.hpp"
#include "harness/import/cuda_graph/pointer_leeway.hpp"
#include "harness/plan/block_chains.hpp"
#include "harness/runtime/node_copies.hpp"

namespace fatkernel::detail {

/// It compares each node with that of the graph that was optimized. It cannot tell which arguments
/// an instance has, so a node that has differed once is patched in every later call.
class GraphUpdater {
 public:
  /// The given graph must still be there, but need not outlive the call.
  GraphUpdater(std::unique_ptr<ImportedGraph> imported, std::unique_ptr<LoadedExecutable> loaded,
               GraphNodes nodes, const Plan& plan);

  /// Returns why it changed nothing, or else nothing.
  std::string update(cudaGraphExec_t instance, cudaGraph_t recaptured);

 private:
  struct Slot {
    NodeValues first{};
    ParameterLayout layout{};
    std::size_t node = 0;                                        // Of the Executable.
    std::optional<Executable::Place> arguments{};                // Unless it runs as given.
    std::optional<std::vector<AddressRange>> harmless_values{};  // Found when first needed.
    bool has_differed = false;
    bool is_chained = false;
  };
  /// A launch of block chains.
  struct Chains {
    std::vector<TaskId> tasks{};
    std::size_t piece_threads = 0;
    std::optional<ChainedTasks> first{};  // Found when first needed.
  };
  struct Change {
    TaskId task;
    std::vector<std::byte> arguments{};              // Of a rewritten task.
    std::optional<Effects> effects{};                // If they differ.
    std::shared_ptr<const TaskAccesses> accesses{};  // Of a chained task, if they may differ.
    bool has_used_leeway = false;
    bool is_examined = false;
  };

  [[nodiscard]] std::string compare_shapes(const FlatGraph& graph,
                                           const GraphAllocations& allocations) const;
  /// Reads the nodes into `changes`. Returns why one cannot be taken, or else nothing.
  std::string find_changes(const FlatGraph& graph, const AddressMap& moves, bool uses_leeway,
                           std::vector<Change>& changes);
  /// The usual case, in which a kernel gets other scalars, and pointers into the same buffers.
  bool is_harmless(const NodeValues& values, bool uses_leeway, Change& change);
  /// Returns why the node cannot take `values`, or else nothing.
  std::string examine(const FlatGraph::Node& node, const AddressMap& moves,
                      const NodeValues& values, Change& change);
  std::string check_dropped_edges(const std::vector<Change>& changes);
  std::string check_chains(const std::vector<Change>& changes);
  const DroppedEdges& dropped_edges();
  void stop_prefetching();
  std::string patch(cudaGraphExec_t instance, const FlatGraph& graph, const AddressMap& moves);

  std::mutex mutex_;
  std::unique_ptr<ImportedGraph> imported_;
  std::unique_ptr<LoadedExecutable> loaded_;
  GraphNodes nodes_;
  std::vector<Slot> slots_;       // One for each task.
  std::vector<TaskId> task_of_;   // For each node of the Executable, one of its tasks.
  std::vector<bool> is_patched_;  // Likewise.
  bool has_prefetches_;
  std::map<std::size_t, Chains> chains_;  // By node.
  std::optional<PointerLeeway> leeway_;   // Made when it is first needed.
  std::optional<DroppedEdges> dropped_;   // Likewise.
};

}  // namespace fatkernel::detail
