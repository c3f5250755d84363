// Chooses among the modules that have a kernel's name, and never guesses.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>

#include "harness/toolchain/providers/ptx_finder.hpp"

namespace fatkernel {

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
