#include "harness/api/graph_builder.hpp"

#include <algorithm>
#include <bit>
#include <mutex>
#include <set>
#include <utility>

#include "harness/plan/lower.hpp"
#include "harness/runtime/node_copies.hpp"

namespace fatkernel {
namespace {

/// A graph can own things only through a CUDA user object, which slows each launch and loses memory
/// with each instance. So a result owns nothing: its tables are kernel parameters, and its code is
/// loaded here for good, each module once however many graphs use it.
std::unique_ptr<LoadedExecutable> load_for_good(Executable executable) {
  struct Loaded {
    std::mutex mutex;
    std::set<std::string, std::less<>> cubins;
    Modules modules;
  };
  static auto* const loaded = new Loaded;  // Graphs may run until the very end of the process.
  const std::scoped_lock lock(loaded->mutex);
  for (Executable::Module& module : executable.modules) {
    module.cubin = *loaded->cubins.emplace(module.cubin).first;
  }
  return std::make_unique<LoadedExecutable>(std::move(executable), loaded->modules);
}

/// `place` puts a node that runs as given in a graph, behind some nodes.
template <class Place>
std::unique_ptr<LoadedExecutable> load(const ImportedGraph& imported, const Plan& plan,
                                       Place place) {
  const Mix& mix = imported.graph.mix;
  std::unique_ptr<LoadedExecutable> loaded = load_for_good(
      lower(mix, plan, imported.code.backend, {.as_graph = true, .self_contained = true}));
  const auto external = [&](TaskId id) {
    const FlatGraph::Node node = imported.flat.nodes[imported.snapshot.nodes[id].position];
    return ExternalWork{nullptr, [node, place](cudaGraph_t graph, const GraphNodes& after) {
                          return GraphNodes{place(node, graph, after)};
                        }};
  };
  loaded->bind(
      {[&](BufferId id) { return static_cast<char*>(mix.buffers[id].borrowed); }, external});
  return loaded;
}

void destroy(cudaGraphNode_t node) { check(cudaGraphDestroyNode(node), "removing a node"); }

/// A graph's user objects may own what its nodes use, and only a clone of the graph shares them.
Graph clone_without_nodes(cudaGraph_t graph) {
  Graph copy = clone(graph);
  std::ranges::for_each(nodes_of(copy.get()), destroy);
  return copy;
}

/// Adds a node that does nothing but hold the user objects of the child graphs, if there are any.
GraphNodes add_holder(cudaGraph_t graph, const FlatGraph& given, const GraphNodes& before) {
  cudaGraphNode_t node = nullptr;
  Graph holder;
  for (const FlatGraph::Node& child : given.nodes) {
    if (child.type != CU_GRAPH_NODE_TYPE_GRAPH) continue;
    if (!holder) holder = make_graph();
    const GraphNodes after = node != nullptr ? GraphNodes{node} : GraphNodes();
    check(cudaGraphAddChildGraphNode(&node, holder.get(), after.data(), after.size(),
                                     clone_without_nodes(child_of(child.handle)).get()),
          "keeping a child graph's user objects");
  }
  if (!holder) return before;
  check(cudaGraphAddChildGraphNode(&node, graph, before.data(), before.size(), holder.get()),
        "keeping a child graph's user objects");
  return {node};
}

void remove_edges(cudaGraph_t graph) {
  const GraphEdges edges(graph);
  if (edges.data.empty()) return;
  check(cudaGraphRemoveDependencies(graph, edges.from.data(), edges.to.data(), edges.data.data(),
                                    edges.data.size()),
        "removing a graph's edges");
}

void destroy_all_but(cudaGraph_t graph, GraphNodes kept) {
  std::ranges::sort(kept);
  for (cudaGraphNode_t node : nodes_of(graph)) {
    if (!std::ranges::binary_search(kept, node)) destroy(node);
  }
}

}  // namespace

BuiltGraph build_graph(ImportedGraph& imported, const Plan& plan) {
  const auto copy = [&moves = imported.moves](const FlatGraph::Node& node, cudaGraph_t graph,
                                              const GraphNodes& after) {
    return add_copy_of(node.handle, moves, graph, after);
  };
  const bool allocates = imported.new_home != nullptr;
  BuiltGraph built{allocates ? std::move(imported.new_home) : clone_without_nodes(imported.given),
                   load(imported, plan, copy),
                   {}};
  cudaGraph_t graph = built.graph.get();
  const GraphNodes before = add_holder(graph, imported.flat, imported.last_allocation);
  GraphNodes ends = built.loaded->add_to(graph, before, &built.nodes);
  for (const std::uintptr_t block : imported.moves.to) {
    cudaGraphNode_t node = nullptr;
    check(cudaGraphAddMemFreeNode(&node, graph, ends.data(), ends.size(),
                                  std::bit_cast<void*>(block)),
          "adding a free node");
    ends = {node};
  }
  return built;
}

void rebuild_in_place(cudaGraph_t graph, const ImportedGraph& imported, const Plan& plan) {
  const auto keep = [](const FlatGraph::Node& node, cudaGraph_t home, const GraphNodes& after) {
    if (node.is_nested) return add_copy_of(node.handle, {}, home, after);
    for (cudaGraphNode_t earlier : after) {
      check(cudaGraphAddDependencies(home, &earlier, &node.handle, nullptr, 1), "adding an edge");
    }
    return node.handle;
  };
  const std::unique_ptr<LoadedExecutable> loaded = load(imported, plan, keep);
  const GraphNodes old_nodes = nodes_of(graph);
  const GraphEdges old_edges(graph);
  GraphNodes new_nodes;
  remove_edges(graph);
  try {
    // The child graphs stay for their user objects. CUDA clones no part of a graph with a
    // conditional.
    GraphNodes before;
    for (const FlatGraph::Node& node : imported.flat.nodes) {
      if (node.type != CU_GRAPH_NODE_TYPE_GRAPH || node.is_nested) continue;
      before = {new_nodes.emplace_back(keep(node, graph, before))};
    }
    loaded->add_to(graph, before, &new_nodes);
  } catch (...) {
    remove_edges(graph);
    destroy_all_but(graph, old_nodes);
    if (!old_edges.data.empty()) {
      check(cudaGraphAddDependencies(graph, old_edges.from.data(), old_edges.to.data(),
                                     old_edges.data.data(), old_edges.data.size()),
            "restoring a graph's edges");
    }
    throw;
  }
  for (const FlatGraph::Node& node : imported.flat.nodes) {
    if (node.is_nested && node.handle != nullptr && node.type != CU_GRAPH_NODE_TYPE_GRAPH)
      destroy(node.handle);
  }
  destroy_all_but(graph, std::move(new_nodes));
}

}  // namespace fatkernel
