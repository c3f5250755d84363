// PTX to machine code, by nvJitLink. It needs no GPU.
#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include "harness/store/disk_cache.hpp"

namespace fatkernel {

struct KernelResources {
  int registers = 0;
  std::size_t static_shared_bytes = 0;
};

struct MachineCode {
  std::string cubin{};
  std::map<std::string, KernelResources> entries{};
};

/// The newest PTX that the assembler reads: 90 for 9.0.
int newest_ptx_version();

struct Assembler {
  int compute_capability = 0;
  std::vector<std::string> ptxas_options{};  ///< The user's, such as "--maxrregcount=64".
  DiskCache cache{};

  /// `target` is that of the PTX, such as "sm_90a". Throws InputError with the assembler's
  /// messages. Several threads may call it at once.
  [[nodiscard]] MachineCode assemble(const std::string& ptx, const std::string& target) const;
};

}  // namespace fatkernel
