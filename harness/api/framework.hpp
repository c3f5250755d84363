// Optimizing and comparing for a framework such as PyTorch, which knows more about its graph than
// GraphOptions can say. The Python package uses it, and it is not installed.
#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include <fatkernel/graph.hpp>

#include "harness/toolchain/providers/ptx_finder.hpp"

namespace fatkernel {

/// Outputs of such a graph that differ between its own runs are compared within that spread.
struct Framework {
  struct Node {
    std::string operator_name{};
    std::size_t call = 0;  ///< The nodes of one call of an operator have the same number.
    /// Whether its declaration, or its own bytes for a copy or a memset, are all that it touches.
    bool is_vouched = false;
    std::shared_ptr<const JitSource> source{};
  };

  std::map<cudaGraphNode_t, Node> nodes{};  ///< A node that is not here is not vouched for.
  /// Memory whose contents matter neither before nor after a run. Tuning overwrites it.
  std::vector<MemoryRange> temporaries{};
  std::string ptxas{};  ///< The path of the one that assembled the sources.
  /// If set, it does the graph's work without a graph, behind the work on the stream. The stream
  /// must then wait for it.
  std::function<void(cudaStream_t)> eager{};
};

Account optimize_in_place(cudaGraph_t graph, const GraphOptions& options,
                          const Framework& framework);
Result compare(cudaGraph_t graph, const GraphOptions& options, const Framework& framework);

}  // namespace fatkernel
