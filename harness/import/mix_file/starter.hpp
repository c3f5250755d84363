// A first mix file for a set of sources: valid as it stands, with placeholders to replace.
#pragma once

#include <filesystem>
#include <string>

#include "harness/toolchain/nvcc/sources.hpp"

namespace fatkernel {

struct Starter {
  std::string listing{};  ///< The kernels with their parameter types, for the terminal.
  std::string mix{};
};

/// One task for each kernel. Paths in the text start from the folder of `mix_file`, which is not
/// written. Throws InputError if a source or a wanted name is bad, or if there is no kernel.
Starter make_starter(const SourceRequest& request, const std::filesystem::path& mix_file);

}  // namespace fatkernel
