// A mix file's `buffers` and `symbols`. Everything here throws LineError.
#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <vector>

#include "harness/import/mix_file/data_file.hpp"
#include "harness/import/mix_file/scope.hpp"
#include "harness/import/mix_file/yaml_node.hpp"
#include "harness/model/device_spec.hpp"
#include "harness/model/mix.hpp"

namespace fatkernel::load {

/// Also adds their names and sizes to the scope. Data files are found from `folder`.
std::vector<Buffer> read_buffers(const Node& buffers, Scope& scope,
                                 const std::filesystem::path& folder, const DeviceSpec& device);

/// One of `symbols`, before its variable is known.
struct SymbolSetting {
  std::size_t line = 0;
  Buffer contents{};  ///< Without a size. Its lists and files are as long as they were given.
  std::optional<std::size_t> size{};
  Node source{};                  ///< Null for every source.
  std::vector<DataFile> files{};  ///< Behind `contents`, if the size is left to the variable.
};

std::vector<SymbolSetting> read_symbol_settings(const Node& symbols, Scope& scope,
                                                const std::filesystem::path& folder);

}  // namespace fatkernel::load
