// A graph as a Mix. It makes no CUDA call.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "harness/import/cuda_graph/effects.hpp"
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
  /// For each task. Empty if they could drop no edge, or there are too many; all are then kept.
  std::vector<Effects> effects{};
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
};

/// The snapshot's nodes must be in running order.
GraphMix make_mix(const GraphSnapshot& graph, const GraphKernels& kernels,
                  const KnownMemory& promised);

/// Throws InputError unless buffers are named, and hold all that the tasks are seen to write.
void require_outputs_named(const GraphMix& graph);

}  // namespace fatkernel
