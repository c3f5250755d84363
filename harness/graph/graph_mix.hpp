// A graph as a Mix. It makes no CUDA call.
#pragma once

#include <string>
#include <vector>

#include "harness/graph/effects.hpp"
#include "harness/graph/graph_kernels.hpp"
#include "harness/graph/known_memory.hpp"
#include "harness/graph/snapshot.hpp"
#include "harness/model/dependencies.hpp"

namespace fatkernel {

struct GraphMix {
  /// A task for each node, with the edges that are needed. A node that cannot be spliced is a
  /// LibraryCall. The buffers are the named ones, and the operands say who may use those.
  Mix mix{};
  Dependencies given_edges{};
  /// For each task. Empty if nothing is promised, or there are too many; all edges are then kept.
  std::vector<Effects> effects{};
  bool needs_whole_gpu = false;  ///< Some node might not fit in a partition.
};

/// The snapshot's nodes must be in running order.
GraphMix make_mix(const GraphSnapshot& graph, const GraphKernels& kernels,
                  const KnownMemory& memory);

/// Throws InputError unless buffers are named, and hold all that the tasks are seen to write.
void require_outputs_named(const GraphMix& graph);

/// Makes a kernel's task a LibraryCall that launches it as it was given.
void keep_as_given(Task& task, std::string why);

}  // namespace fatkernel
