// What each node of a graph reads and writes.
#pragma once

#include <map>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "harness/import/cuda_graph/known_memory.hpp"
#include "harness/import/cuda_graph/snapshot.hpp"
#include "harness/model/edges.hpp"
#include "harness/ptx/reach.hpp"

namespace fatkernel {

struct Effects {
  struct Use {
    AddressRange range{};
    bool reads = false;
    bool writes = false;
    bool is_unsaved = false;  ///< It is seen to write here, and tuning could not restore that.
  };

  std::vector<Use> uses{};
  bool is_complete = false;  ///< Whether it touches nothing else.
  /// Why it keeps its order with every other node, as a phrase. Empty if its uses decide that.
  std::string why_ordered{};
  /// It writes host memory, where the host may take that as a sign that all before it has ended.
  bool is_visible = false;
};

/// Finding edges takes up to a few seconds and 512 MiB here.
inline constexpr std::size_t max_reordered_nodes = 32768;

/// The fewest edges that keep conflicting nodes in the given order. If their ranges overlap too
/// often to work that out, the result ends early.
Dependencies needed_edges(const Dependencies& given, std::span<const Effects> effects);

class EffectFinder {
 public:
  /// The memory must outlive it.
  explicit EffectFinder(const KnownMemory& memory) : memory_(memory) {}

  [[nodiscard]] Effects of_memset(const Memset& memset) const;
  [[nodiscard]] Effects of_memcpy(const Memcpy& memcpy) const;
  [[nodiscard]] Effects of_launch(const KernelLaunch& launch, const ptx::KernelFacts& kernel);

 private:
  const KnownMemory& memory_;
  std::map<std::pair<const ptx::KernelFacts*, std::vector<ptx::Word>>, ptx::Reach> reaches_;
};

}  // namespace fatkernel
