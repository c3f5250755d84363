// Version 2 of the mix file, which `fatkernel record` writes. docs/recording.md describes it.
#pragma once

#include <filesystem>

#include "harness/import/mix_file/yaml_node.hpp"
#include "harness/record/recording.hpp"

namespace fatkernel::record {

struct RecordingFile {
  Recording recording{};
  std::vector<std::filesystem::path> module_paths{};
};

/// Reads the files that it names too, from `folder`. Throws LineError unless every number and name
/// in it refers to something that it has.
RecordingFile read_recording(const load::Node& root, const std::filesystem::path& folder);

}  // namespace fatkernel::record
