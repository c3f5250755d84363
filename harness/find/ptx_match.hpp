// Chooses among the modules that have a kernel's name, and never guesses.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>

#include "harness/find/ptx_finder.hpp"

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

struct PtxMatch {
  FoundPtx found{};  ///< With no candidate, it has neither a module nor a trouble.
  /// Whether some candidate is or may be the kernel's. If none is, it may yet be found elsewhere.
  bool is_final = false;
};

PtxMatch match_ptx(const LoadedKernel& kernel,
                   std::span<const std::shared_ptr<PtxCandidate>> candidates);

}  // namespace fatkernel
