// The kernels that a mix runs, and the modules that hold them.
#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "harness/ptx/ptx.hpp"

namespace fatkernel {

using ModuleId = std::size_t;  ///< An index into PtxKernels::modules.

/// How a kernel that is already loaded got its machine code.
struct OriginalBuild {
  int compute_capability = 0;
  std::vector<std::string> ptxas_options{};
  /// Whether the ptxas that is installed here is known to give that same code.
  bool is_reproducible = true;
  /// How many forms `pin_rounding` may try. Each takes from 20 ms to a second, unless it is cached.
  std::size_t rounding_trials = 200;

  friend bool operator==(const OriginalBuild&, const OriginalBuild&) = default;
};

struct KernelPlace {
  ModuleId module = 0;
  std::string entry{};  ///< Mangled.
  /// Without it, the original is what this program assembles from the module.
  std::optional<OriginalBuild> build{};

  friend bool operator==(const KernelPlace&, const KernelPlace&) = default;
};

struct PtxKernels {
  std::vector<std::shared_ptr<const ptx::Module>> modules{};
  std::map<std::string, KernelPlace> places{};  ///< By the names that tasks use.
  std::vector<std::string> ptxas_options{};
  /// The kernels are a running program's, so one that cannot be rewritten still runs as it is, and
  /// copies of them take the program's variables as arguments (variables.hpp).
  bool are_loaded = false;
  std::string ptxas{};  ///< The path of the one to use, or empty for the toolkit's.
};

}  // namespace fatkernel
