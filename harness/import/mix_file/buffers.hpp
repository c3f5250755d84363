// A mix file's `buffers` and `symbols`, which are its __constant__ and __device__ variables.
// Everything here throws LineError.
#pragma once

#include <cstddef>
#include <filesystem>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "harness/import/mix_file/data_file.hpp"
#include "harness/import/mix_file/line_error.hpp"
#include "harness/import/mix_file/mix_file.hpp"
#include "harness/import/mix_file/scope.hpp"
#include "harness/import/mix_file/yaml_node.hpp"
#include "harness/model/device_spec.hpp"
#include "harness/model/mix.hpp"
#include "harness/toolchain/nvcc/sources.hpp"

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

/// Adds each variable once to a file's symbols, and each __device__ one to its buffers too.
class SymbolTable {
 public:
  /// Adds the variables that the settings name.
  SymbolTable(std::span<const SymbolSetting> settings, const Sources& sources,
              std::span<const std::string> source_names, MixFile& file);

  /// Adds those that a kernel uses, and returns an operand for each __device__ one. `line` names
  /// the kernel.
  std::vector<Operand> use(ModuleId module, const ptx::KernelFacts& facts, std::size_t line,
                           std::vector<Warning>& warnings);

 private:
  void add(const ptx::Variable& variable, Symbol symbol);

  MixFile& file_;
  std::map<const ptx::Variable*, std::string> names_;  ///< Of all that users declared.
  std::map<const ptx::Variable*, std::size_t> added_;  ///< Indices into MixFile::symbols.
};

}  // namespace fatkernel::load
