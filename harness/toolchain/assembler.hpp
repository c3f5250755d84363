// PTX to machine code. It needs no GPU.
#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include "harness/model/backend.hpp"
#include "harness/store/disk_cache.hpp"

namespace fatkernel {

struct MachineCode {
  std::string cubin{};
  std::map<std::string, KernelResources> entries{};
  std::string errors{};  ///< If there are any, there is no code.
};

/// The newest PTX that the assembler reads: 90 for 9.0.
int newest_ptx_version();

struct Assembler {
  int compute_capability = 0;
  std::vector<std::string> ptxas_options{};  ///< The user's, such as "--maxrregcount=64".
  DiskCache cache{};
  std::string ptxas{};  ///< Its path, or empty for the toolkit's.

  /// In each, `target` is that of the PTX, such as "sm_90a". Several threads
  /// may call them at once.
  ///
  /// By ptxas, as in the user's own build. nvJitLink always makes relocatable code, in which a call
  /// can take many more registers.
  [[nodiscard]] MachineCode assemble_whole(const std::string& ptx, const std::string& target) const;
  /// The cubin that nvlink makes of that alone, as in a build with -rdc, or else nothing. The
  /// options must have
  /// `-c`.
  [[nodiscard]] std::string assemble_separately(const std::string& ptx,
                                                const std::string& target) const;
  /// By nvJitLink. `max_registers` holds for every function, and is 0 for no limit.
  [[nodiscard]] MachineCode link(const std::string& ptx, const std::string& target,
                                 int max_registers) const;
};

}  // namespace fatkernel
