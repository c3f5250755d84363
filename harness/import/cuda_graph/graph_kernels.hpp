// Which of a graph's kernels can be rewritten, and why the others cannot.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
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
  std::vector<AddressRange> variables{};  ///< A rewritten copy takes their addresses as arguments.
  bool sets_conditional = false;          ///< It can run only in a graph that has that handle.
};

struct GraphKernels {
  std::vector<GraphKernel> kernels{};  ///< One for each loaded kernel.
  std::unique_ptr<PtxProgram> program{};
  bool has_transfers = false;  ///< Whether the program has the kernels of transfers.hpp.
};

/// Where a variable of the module of one of the loaded kernels lies.
using FindVariable =
    std::function<std::optional<AddressRange>(std::size_t kernel, const std::string& name)>;

/// `found` has one for each loaded kernel. Only kernels whose copies would do just what they do get
/// into the program.
GraphKernels gather_kernels(std::span<const LoadedKernel> loaded, std::span<const FoundPtx> found,
                            const DeviceSpec& device, const DiskCache& cache,
                            const FindVariable& find_variable = {}, bool with_transfers = false,
                            const std::string& ptxas = {});

}  // namespace fatkernel
