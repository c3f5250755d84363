// Where PTX comes from, and how it is held against a loaded kernel. Nothing here guesses.
#pragma once

#include <functional>
#include <memory>
#include <span>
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

/// A module that is read and parsed only when it is needed, and once.
class PtxCandidate {
 public:
  PtxCandidate(std::string name, std::string target, std::function<std::string()> read);

  [[nodiscard]] const std::string& target() const { return target_; }
  /// The module, or why it cannot be had.
  const FoundPtx& parsed();

 private:
  std::string name_;
  std::string target_;
  std::function<std::string()> read_;
  FoundPtx parsed_;
};

using PtxCandidates = std::vector<std::shared_ptr<PtxCandidate>>;

/// A source of PTX. The finder decides which of the modules that it offers is a kernel's own.
class PtxProvider {
 public:
  virtual ~PtxProvider() = default;

  /// `own` is a fat binary that the kernel may have been loaded from, or null if none has it.
  virtual PtxCandidates candidates(const LoadedKernel& kernel, const OwnCode* own) = 0;
  /// False only if there are no candidates for the kernel in any fat binary.
  [[nodiscard]] virtual bool may_have(const LoadedKernel& /*kernel*/) const { return true; }
};

/// Files, strings and what fatkernel_embed_ptx built in. The texts must outlive it. Throws
/// InputError, naming it, if one is not PTX.
std::unique_ptr<PtxProvider> provide_texts(std::span<const PtxText> texts);
/// The PTX that nvcc put in a kernel's own fat binary.
std::unique_ptr<PtxProvider> provide_from_binaries();

struct PtxMatches {
  /// Those for the kernel's architecture that have its name and its parameters.
  std::vector<std::shared_ptr<const ptx::Module>> modules{};
  /// Why another has not. If one cannot be read, it may be the kernel's, so there are no modules.
  std::string trouble{};
};

PtxMatches match_ptx(const LoadedKernel& kernel,
                     std::span<const std::shared_ptr<PtxCandidate>> candidates);

/// The kernel is one of these, which must not be empty. So all must be found, and must be alike.
FoundPtx agree(const std::string& symbol, std::span<const FoundPtx> choices);

}  // namespace fatkernel
