// Turns a plan for an imported graph into nodes: of a new graph, or of that graph itself.
#pragma once

#include <memory>

#include "harness/api/imported_graph.hpp"
#include "harness/model/plan.hpp"

namespace fatkernel {

struct BuiltGraph {
  Graph graph;
  std::unique_ptr<LoadedExecutable> loaded;
  GraphNodes nodes;  ///< One for each of the Executable's.
};

/// It takes the imported graph's `new_home`.
BuiltGraph build_graph(ImportedGraph& imported, const Plan& plan);

/// The nodes that run as given stay, and get other edges. If it throws, the graph is as it was.
void rebuild_in_place(cudaGraph_t graph, const ImportedGraph& imported, const Plan& plan);

}  // namespace fatkernel
