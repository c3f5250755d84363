// The __constant__ and __device__ variables that a mix file sets or its kernels use. Everything
// here throws LineError.
#pragma once

#include <cstddef>
#include <map>
#include <span>
#include <vector>

#include "harness/import/mix_file/buffers.hpp"
#include "harness/import/mix_file/line_error.hpp"
#include "harness/import/mix_file/mix_file.hpp"
#include "harness/toolchain/nvcc/sources.hpp"

namespace fatkernel::load {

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
