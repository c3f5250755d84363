// Keeps measuring from hanging on a graph whose nodes might wait for each other through memory.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "harness/api/imported_graph.hpp"
#include "harness/model/dependencies.hpp"
#include "harness/model/errors.hpp"
#include "harness/runtime/mix_memory.hpp"

namespace fatkernel {

/// A node did wait for another. Its text is a phrase. `compare` lets it through.
struct WaitsError : Error {
  using Error::Error;
};

class WaitGuard {
 public:
  /// `mix` is the graph's, with its buffers' first contents. Both must outlive the guard.
  WaitGuard(const Mix& mix, const ImportedGraph& imported);

  /// Whether a node that might wait has other work beside it.
  [[nodiscard]] bool is_needed() const;
  /// Must come before measuring, which first runs the nodes one by one. Throws WaitsError.
  void try_given_order();
  /// As Settings::veto. Throws WaitsError.
  std::string veto(const Plan& plan, const MixMemory& memory);

 private:
  void try_order(const std::vector<TaskId>& order, const MixMemory& memory);

  const Mix& mix_;
  const ImportedGraph& imported_;
  Dependencies dependencies_;
  Plan as_given_;
  std::set<std::vector<TaskId>> passed_;
};

}  // namespace fatkernel
