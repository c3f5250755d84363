// A recording as a Mix. It is analysed as a graph of the same work would be whose owner had named
// every allocation. Nothing here needs a GPU.
#pragma once

#include <filesystem>
#include <memory>

#include "harness/import/mix_file/mix_file.hpp"
#include "harness/import/recording/original.hpp"

namespace fatkernel::record {

struct RecordedMix {
  MixFile file{};
  std::unique_ptr<PtxProgram> program{};
  DeviceSpec device{};  ///< What to plan for.
  std::optional<Original> original{};
};

/// Throws LineError. The device must have the recording's compute capability, unless it is the
/// nominal one.
RecordedMix load_recorded_mix(const load::Node& root, const std::filesystem::path& path,
                              const LoadOptions& options);

}  // namespace fatkernel::record
