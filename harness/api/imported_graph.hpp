#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include <fatkernel/graph.hpp>

#include "harness/api/flat_graph.hpp"
#include "harness/api/framework.hpp"
#include "harness/import/cuda_graph/graph_mix.hpp"
#include "harness/model/address_map.hpp"
#include "harness/runtime/executor.hpp"
#include "harness/runtime/handles.hpp"

namespace fatkernel {

/// What is settled before a graph's nodes are read. It checks the options, and launches nothing.
struct GraphRequest {
  /// Throws NoGpuError, or InputError for a null graph or an option that cannot be used.
  GraphRequest(cudaGraph_t graph, const GraphOptions& options, const Framework* maker = nullptr);

  /// As a phrase, why its nodes cannot all be copied to another graph. Empty if they can.
  [[nodiscard]] std::string why_not_copyable() const;
  /// Likewise, why it cannot be edited.
  [[nodiscard]] std::string why_not_editable() const;

  DeviceSpec device;
  cudaGraph_t given;
  const Framework* framework;  ///< Null unless one made the graph.
  KnownMemory memory;
  PtxPlaces places;
  std::vector<Declaration> declarations;
  FlatGraph flat;
  GraphAllocations allocations;
  const char* fixed_node = nullptr;  ///< As from `why_fixed`.
  bool is_fixed_node_nested = false;
};

/// A graph as a mix, with all that runs its tasks. It launches nothing.
struct ImportedGraph {
  explicit ImportedGraph(const GraphRequest& request);

  /// Its owner's, so it and its nodes may be gone once the call that got it returns.
  cudaGraph_t given;
  cudaGraph_t original;  ///< The same, or null where it cannot be run.
  FlatGraph flat;
  GraphAllocations allocations;
  /// If the graph allocates: a new one that so far does only that, and where the addresses go. All
  /// that follows has the new addresses.
  Graph new_home;
  GraphNodes last_allocation;
  AddressMap moves;
  GraphSnapshot snapshot;
  GraphKernels kernels;
  GraphMix graph;
  Dependencies dependencies;
  DeviceCode code;

 private:
  AddressMap allocate_anew();
};

}  // namespace fatkernel
