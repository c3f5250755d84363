#pragma once

#include <cstddef>
#include <string>

#include <fatkernel/graph.hpp>

#include "harness/import/cuda_graph/graph_mix.hpp"
#include "harness/runtime/executor.hpp"
#include "harness/runtime/handles.hpp"

namespace fatkernel {

/// What is settled before a graph is read. It checks the options, and launches nothing.
struct GraphRequest {
  /// Throws NoGpuError, or InputError for a null graph or an option that cannot be used.
  GraphRequest(cudaGraph_t given, const GraphOptions& options);

  DeviceSpec device;
  KnownMemory memory;
  PtxPlaces places{};
  /// As a phrase, why the graph cannot be imported. Empty if it can.
  std::string refusal{};
};

/// A graph as a mix, with all that runs its tasks. It launches nothing.
struct ImportedGraph {
  ImportedGraph(cudaGraph_t given, const GraphRequest& request);

  /// Its owner's, so it may be gone once the call that got it returns. Null where it cannot be run.
  cudaGraph_t original;
  Graph source;  ///< A clone, which owns the tasks' nodes.
  GraphSnapshot snapshot;
  GraphKernels kernels;
  GraphMix graph;
  Dependencies dependencies;
  DeviceCode code;
};

}  // namespace fatkernel
