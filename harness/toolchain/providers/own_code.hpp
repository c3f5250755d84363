// Holds PTX against the machine code that a binary has for a kernel.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "harness/toolchain/providers/fat_binary.hpp"
#include "harness/toolchain/providers/ptx_finder.hpp"

namespace fatkernel {

/// A fat binary that the driver may have loaded a kernel from. It throws as DeviceImage does.
class OwnCode {
 public:
  /// The arguments must outlive it.
  OwnCode(const FatBinary& fat_binary, const LoadedKernel& kernel);

  /// Those of the image that the driver would take.
  [[nodiscard]] const std::vector<std::string>& kernels() const;
  [[nodiscard]] const FatBinary& fat_binary() const { return fat_binary_; }

  /// The cubin that runs. Null if the driver compiles the PTX.
  [[nodiscard]] const DeviceImage* running() const { return running_; }
  /// Whether the running code may come from PTX for this target. Code for sm_90a or sm_100f may
  /// take paths that generic PTX leaves out.
  [[nodiscard]] bool may_come_from(const std::string& target) const;
  /// What ptxas was told for the running code, if the cubin says so, or else what the PTX says.
  [[nodiscard]] std::vector<std::string> ptxas_options(const ptx::Module& module) const;
  /// Gives a test of whether the installed ptxas turns the module's kernel into this fat binary's
  /// machine code. The test takes time, and uses only the module.
  [[nodiscard]] std::function<bool()> test_of(const ptx::Module& module,
                                              const DiskCache& cache) const;

 private:
  [[nodiscard]] const DeviceImage* cubin_for(int architecture) const;

  const FatBinary& fat_binary_;
  const LoadedKernel& kernel_;
  const DeviceImage* running_;
};

}  // namespace fatkernel
