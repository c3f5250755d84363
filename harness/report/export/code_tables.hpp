// The tables of binaries, kernels and variables. templates/plan.cu.in defines their rows.
#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "harness/import/mix_file/mix_file.hpp"
#include "harness/splice/program.hpp"

namespace fatkernel::exporting {

class CodeTables {
 public:
  /// Symbol i becomes variable i. Throws InputError if their values are too large to embed.
  CodeTables(const std::vector<Symbol>& symbols, const PtxProgram& program);

  /// The row of the image's kernel, which is added with all that it needs if it is new.
  std::size_t kernel(const LaunchImage& image);

  [[nodiscard]] std::string text() const;

 private:
  std::size_t binary(const Binary& wanted);
  std::size_t variable(ModuleId module, const std::string& name, const std::string& initial);

  const PtxProgram& program_;
  std::vector<const Binary*> binaries_;
  std::map<std::pair<ModuleId, std::string>, std::size_t> variable_rows_;
  std::map<std::pair<const Binary*, std::string>, std::size_t> kernel_rows_;
  std::vector<std::string> variables_, links_, kernels_, parameter_offsets_;
  std::string initial_bytes_;
};

}  // namespace fatkernel::exporting
