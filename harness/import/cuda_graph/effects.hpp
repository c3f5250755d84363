// What each node of a graph reads and writes.
#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "harness/import/cuda_graph/known_memory.hpp"
#include "harness/import/cuda_graph/snapshot.hpp"
#include "harness/ptx/reach.hpp"

namespace fatkernel {

struct Touch {
  AddressRange range{};
  bool reads = false;
  bool writes = false;
  bool is_unsaved = false;  ///< It is seen to write here, and tuning could not restore that.
};

struct Effects {
  std::vector<Touch> touches{};
  bool is_complete = false;  ///< Whether it touches nothing else.
  /// Why it keeps its order with every other node, as a phrase. Empty if its touches decide that.
  std::string why_ordered{};
  /// It writes host memory, where the host may take that as a sign that all before it has ended.
  bool is_visible = false;
};

class EffectFinder {
 public:
  /// The memory must outlive it.
  explicit EffectFinder(const KnownMemory& memory) : memory_(memory) {}

  /// Of a copy or a memset.
  [[nodiscard]] Effects of_transfer(const GraphNode& node) const;
  [[nodiscard]] Effects of_launch(const KernelLaunch& launch, const ptx::KernelFacts& kernel);

 private:
  const KnownMemory& memory_;
  std::map<std::pair<const ptx::KernelFacts*, std::vector<ptx::Word>>, ptx::Reach> reaches_;
};

}  // namespace fatkernel
