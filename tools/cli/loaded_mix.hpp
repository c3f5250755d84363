// What `check`, `run` and `export` all do with a mix file, and the GPU that they plan for.
#pragma once

#include <cstddef>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "harness/import/mix_file/mix_file.hpp"
#include "harness/import/recording/recorded_mix.hpp"
#include "harness/measure/comparison.hpp"
#include "harness/model/device_spec.hpp"
#include "harness/splice/program.hpp"

namespace fatkernel::cli {

inline constexpr std::size_t max_sweep_points = 256;

/// New values for a mix file's `params`, from --set and --sweep. The file's reader evaluates them.
using Params = std::map<std::string, std::string>;

/// From "NAME=VALUE". The last value of a name counts. Throws InputError.
Params parse_settings(std::span<const std::string> texts);

struct Point {
  Params params{};
  std::string label{};  ///< The swept values, as "name=value name=value".
};

/// `fixed` with every combination of the sweeps, which are "NAME=VALUE,VALUE,...". The last varies
/// fastest. With no sweeps there is one point, with no label. Throws InputError.
std::vector<Point> sweep_points(const Params& fixed, std::span<const std::string> sweeps);

/// The GPU. If there is none, it says on standard error that a nominal H100 will be planned for.
/// Throws InputError if there are GPUs but not this one.
std::optional<DeviceSpec> find_gpu(int index);

/// That GPU, or else the nominal H100.
DeviceSpec planning_device(int index = 0);

/// As typed.
struct MixArguments {
  std::filesystem::path file;
  std::vector<std::string> settings;  ///< Of --set.
};

/// A mix file whose kernels are assembled, and whose every task the device can launch. Each warning
/// about it goes to standard error, once in the life of the process.
struct LoadedMix {
  /// Throws InputError. The last two are as in LoadOptions.
  LoadedMix(const std::filesystem::path& path, const Params& params, const DeviceSpec& target,
            const std::shared_ptr<BuildMemo>& memo = {}, bool keeps_scalars_free = false);

  /// Compares the strategies on the current GPU. What the kernels print meanwhile is discarded.
  [[nodiscard]] std::vector<Measurement> measure(std::span<const Strategy> strategies,
                                                 Settings settings) const;

  DeviceSpec device;
  std::optional<record::Original> original;  ///< Set for a recording.
  MixFile file;                              ///< Its name is printable.
  PtxProgram program;

 private:
  explicit LoadedMix(record::RecordedMix parts);
};

/// Those with these names, in the order of the tables, or all if there are no names. Throws
/// InputError for an unknown name.
std::vector<Strategy> chosen_strategies(const std::vector<std::string>& names);

}  // namespace fatkernel::cli
