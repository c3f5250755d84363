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
#include "harness/splice/program.hpp"

namespace fatkernel {

struct Effects {
  struct Use {
    AddressRange range{};
    bool reads = false;
    bool writes = false;
    bool is_unsaved = false;  ///< It is seen to write here, and tuning could not restore that.

    friend bool operator==(const Use&, const Use&) = default;
  };

  std::vector<Use> uses{};
  bool is_complete = false;  ///< Whether it touches nothing else.
  /// Why it keeps its order with every other node, as a phrase. Empty if its uses decide that.
  std::string why_ordered{};
  /// It writes host memory, where the host may take that as a sign that all before it has ended.
  bool is_visible = false;

  friend bool operator==(const Effects&, const Effects&) = default;
};

/// Whether two nodes that were given in this order must keep it.
bool must_keep_order(const Effects& earlier, const Effects& later);

/// Finding edges takes up to a few seconds and 512 MiB here.
inline constexpr std::size_t max_reordered_nodes = 32768;

/// The fewest edges that keep conflicting nodes in the given order. If their ranges overlap too
/// often to work that out, the result ends early.
Dependencies needed_edges(const Dependencies& given, std::span<const Effects> effects);

/// Its functions take a node, and the launch that stands for it if that may be rewritten.
class EffectFinder {
 public:
  /// The program must outlive it.
  EffectFinder(KnownMemory known, const PtxProgram& program,
               std::vector<DeclaredAccesses> declarations)
      : memory(std::move(known)), program_(program), declarations_(std::move(declarations)) {}

  Effects find(const GraphNode& node, const KernelLaunch* launch);

  /// For each word of the arguments, the values that it may take without adding to the launch's
  /// effects.
  std::vector<AddressRange> harmless_values(const KernelLaunch& launch);

  /// Why the node might not follow if the graph's allocations moved, as a phrase. Empty if it
  /// would.
  std::string obstacle_to_moving(const GraphNode& node, const KernelLaunch* launch);

  /// A declaration that has one of the graph's allocations, though none of its nodes points into
  /// that.
  [[nodiscard]] std::optional<std::size_t> find_unseen_use(std::span<const GraphNode> nodes) const;

  KnownMemory memory;

 private:
  /// The words of a launch's arguments, and what it does through them.
  struct Pointers {
    std::vector<std::uintptr_t> values;
    std::vector<std::optional<KnownMemory::Area>> areas;
    const ptx::Reach* reach;
  };

  const ptx::Reach& reach_of(const KernelLaunch& launch, std::vector<ptx::Word> words);
  Pointers follow(const KernelLaunch& launch);
  [[nodiscard]] std::vector<AddressRange> allocations_given_to(const GraphNode& node) const;
  Effects of_launch(const KernelLaunch& launch);
  [[nodiscard]] Effects of_declared(const GraphNode& node, std::size_t declaration) const;

  const PtxProgram& program_;
  std::vector<DeclaredAccesses> declarations_;
  std::map<std::pair<const ptx::KernelFacts*, std::vector<ptx::Word>>, ptx::Reach> reaches_;
};

}  // namespace fatkernel
