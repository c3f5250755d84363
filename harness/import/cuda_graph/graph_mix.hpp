// A graph as a Mix. It makes no CUDA call.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "harness/import/cuda_graph/effect_finder.hpp"
#include "harness/import/cuda_graph/graph_kernels.hpp"
#include "harness/import/cuda_graph/snapshot.hpp"
#include "harness/model/dependencies.hpp"
#include "harness/ptx/effort.hpp"

namespace fatkernel {

/// What does a task's work. An edge between two engines costs more than one between two kernels.
enum class Engine : std::uint8_t {
  sms,        ///< Kernels, and the driver's own for memsets and copies in device memory.
  front_end,  ///< Events, host functions, and memsets so small that the command itself writes them.
  link,       ///< Copies to or from the host.
};

struct GraphMix {
  /// A task for each node, with the edges that are needed. The buffers are the named ones, and the
  /// operands say who may use those.
  Mix mix{};
  Dependencies given_edges{};
  /// For each task. Empty if there are too many; all edges are then kept.
  std::vector<Effects> effects{};
  /// Of those. Promises serve if they give the same edges, since new arguments rarely break them.
  Evidence evidence = Evidence::footprints;
  std::shared_ptr<EffectFinder> finder{};  ///< It refers to the GraphKernels' program.
  bool needs_whole_gpu = false;            ///< Some node might not fit in a partition.
  std::vector<ptx::Effort> efforts{};      ///< For each task. Only a kernel's means anything.
  std::vector<Engine> engines{};           ///< For each task, if it runs as given.
  /// The tasks that may be waiting for other work: all whose code is not known, and those that
  /// poll.
  std::vector<TaskId> waiters{};
  /// Why no plan may be made or run, as a phrase. Empty if there is none. Only the graph's own
  /// shape is known to let a kernel that polls run beside other work, and an allocation can move
  /// only if all its uses are known.
  std::string why_fixed{};
  bool overlaps_too_often = false;  ///< For its needed edges to be found, so all are kept.
  std::vector<std::pair<TaskId, Effects::Use>> unnamed_outputs{};
  /// Why those and the buffers may not be just what it writes, as a phrase.
  std::string why_unsaved{};
};

/// The snapshot's nodes must be in running order.
GraphMix make_mix(const GraphSnapshot& graph, const GraphKernels& kernels,
                  const KnownMemory& promised);

/// The mix, with further buffers for what it writes outside the named ones. Throws InputError if
/// that is not known. Once some buffers are named, they are trusted to hold what cannot be seen.
Mix with_all_outputs(const GraphMix& graph);

}  // namespace fatkernel
