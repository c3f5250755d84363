// What `check`, `run` and `export` all do with a mix file.
#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "harness/import/mix_file/mix_file.hpp"
#include "harness/measure/comparison.hpp"
#include "harness/splice/program.hpp"
#include "tools/cli/params.hpp"

namespace fatkernel::cli {

/// As typed.
struct MixArguments {
  std::filesystem::path file;
  std::vector<std::string> settings;  ///< Of --set.
};

/// A mix file whose kernels are assembled, and whose every task the device can launch. Each warning
/// about it goes to standard error, once in the life of the process.
struct LoadedMix {
  /// Throws InputError.
  LoadedMix(const std::filesystem::path& path, const Params& params, const DeviceSpec& target,
            const std::shared_ptr<BuildMemo>& memo = {});

  /// Throws InputError if it has no task.
  void require_work() const;

  /// Compares the strategies on the current GPU. What the kernels print meanwhile is discarded.
  [[nodiscard]] std::vector<Measurement> measure(std::span<const Strategy> strategies,
                                                 Settings settings) const;

  DeviceSpec device;
  MixFile file;  ///< Its name is printable.
  PtxProgram program;
};

/// Those with these names, in the order of the tables, or all if there are no names. Throws
/// InputError for an unknown name.
std::vector<Strategy> chosen_strategies(const std::vector<std::string>& names);

}  // namespace fatkernel::cli
