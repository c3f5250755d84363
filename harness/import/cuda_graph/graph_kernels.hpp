// Which of a graph's kernels can be spliced, and what to call them.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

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

}  // namespace fatkernel
