// Keeps measuring from hanging on a graph whose nodes might wait for each other through memory.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "harness/api/imported_graph.hpp"
#include "harness/model/dependencies.hpp"
#include "harness/runtime/mix_memory.hpp"

namespace fatkernel {

class WaitGuard {
 public:
  /// `mix` is the graph's, with its buffers' first contents. Both must outlive the guard.
  WaitGuard(const Mix& mix, const ImportedGraph& imported);

  /// Whether a node that might wait has other work beside it.
  [[nodiscard]] bool is_needed() const;
  /// As a phrase, why the nodes cannot run one by one, which measuring does first. Empty if they
  /// can.
  std::string why_not_serial();
  /// As Settings::veto.
  std::string veto(const Plan& plan, const MixMemory& memory);

 private:
  std::string try_order(const std::vector<TaskId>& order, const MixMemory& memory);

  const Mix& mix_;
  const ImportedGraph& imported_;
  Dependencies dependencies_;
  Plan as_given_;
  std::set<std::vector<TaskId>> passed_;
  std::string why_stuck_;  // Finding that takes seconds, so no new order is tried afterwards.
};

}  // namespace fatkernel
