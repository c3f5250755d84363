// A graph as a Mix. It makes no CUDA call.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "harness/import/cuda_graph/effects.hpp"
#include "harness/import/cuda_graph/snapshot.hpp"
#include "harness/model/dependencies.hpp"
#include "harness/ptx/effort.hpp"
#include "harness/splice/program.hpp"
#include "harness/toolchain/providers/ptx_finder.hpp"

namespace fatkernel {

/// Whether a kernel may wait for work outside its own launch.
enum class Waiting : std::uint8_t { never, unknown, polls };

struct GraphKernel {
  std::string name{};         ///< As people write it, and unlike any other's.
  std::string why_unfused{};  ///< Empty if the program has it, by that name.
  Waiting waiting = Waiting::unknown;
};

struct GraphKernels {
  std::vector<GraphKernel> kernels{};  ///< One for each loaded kernel.
  std::unique_ptr<PtxProgram> program{};
};

/// `found` has one for each loaded kernel. Only kernels whose copies would do just what they do get
/// into the program.
GraphKernels gather_kernels(std::span<const LoadedKernel> loaded, std::span<const FoundPtx> found,
                            const DeviceSpec& device, const DiskCache& cache);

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
  /// For each task. Empty if nothing is promised, or there are too many; all edges are then kept.
  std::vector<Effects> effects{};
  bool needs_whole_gpu = false;        ///< Some node might not fit in a partition.
  std::vector<ptx::Effort> efforts{};  ///< For each task. Only a kernel's means anything.
  std::vector<Engine> engines{};       ///< For each task.
  /// The tasks that may be waiting for other work: all whose code is not known, and those that
  /// poll.
  std::vector<TaskId> waiters{};
  /// Why no plan may be made or run, as a phrase: a kernel that polls runs beside other work. Only
  /// the graph's own shape is known to let both run at once. Empty if there is none.
  std::string why_fixed{};
  bool overlaps_too_often = false;  ///< For its needed edges to be found, so all are kept.
};

/// The snapshot's nodes must be in running order.
GraphMix make_mix(const GraphSnapshot& graph, const GraphKernels& kernels,
                  const KnownMemory& memory);

/// Throws InputError unless buffers are named, and hold all that the tasks are seen to write.
void require_outputs_named(const GraphMix& graph);

}  // namespace fatkernel
