// Finds what a graph's nodes touch, from their PTX and arguments and from the user's promises.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "harness/import/cuda_graph/effects.hpp"
#include "harness/import/cuda_graph/known_memory.hpp"
#include "harness/import/cuda_graph/snapshot.hpp"
#include "harness/ptx/reach.hpp"
#include "harness/splice/program.hpp"

namespace fatkernel {

/// What a kernel's effects rest on.
enum class Evidence : std::uint8_t {
  promises,    ///< It may use all the memory that its pointers point into.
  footprints,  ///< It uses the bytes that its addresses come to, where those can be worked out.
};

/// Its functions take a node, and the launch that stands for it if that may be rewritten.
class EffectFinder {
 public:
  /// The program must outlive it.
  EffectFinder(KnownMemory known, const PtxProgram& program,
               std::vector<DeclaredAccesses> declarations)
      : memory(std::move(known)), program_(program), declarations_(std::move(declarations)) {}

  Effects find(const GraphNode& node, const KernelLaunch* launch, Evidence evidence);

  /// What the launch does through its arguments.
  const ptx::Reach& reach_of(const KernelLaunch& launch) { return *follow(launch).reach; }

  /// Whether the launch's footprint may depend on a byte in which these arguments differ from its
  /// own.
  [[nodiscard]] bool may_change_footprint(const KernelLaunch& launch,
                                          std::span<const std::byte> arguments) const;

  /// For each word of the arguments, the values that it may take without adding to the launch's
  /// effects, by the promises.
  std::vector<AddressRange> harmless_values(const KernelLaunch& launch);

  /// Why the node might not follow if the graph's allocations moved, as a phrase. Empty if it
  /// would.
  std::string obstacle_to_moving(const GraphNode& node, const KernelLaunch* launch);

  /// A declaration that has one of the graph's allocations, though none of its nodes points into
  /// that.
  [[nodiscard]] std::optional<std::size_t> find_unseen_use(std::span<const GraphNode> nodes) const;

  KnownMemory memory;
  ptx::FootprintBudget budget;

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
  [[nodiscard]] Effects by_promises(const KernelLaunch& launch, const Pointers& pointers) const;
  Effects by_footprint(const KernelLaunch& launch);
  /// Whether the footprint's reads, or its writes, stand in place of the promised ones.
  [[nodiscard]] bool is_proved(const TaskAccesses& accesses,
                               std::span<const KnownMemory::Area> areas, bool writes) const;
  [[nodiscard]] Effects of_declared(const GraphNode& node, std::size_t declaration) const;
  /// Declared effects, cut down to the launch's footprint where that is known and smaller.
  Effects narrowed(const DeclaredAccesses& declared, const KernelLaunch& launch);
  /// The launch's footprint, and the area that each of its pointers points into.
  std::pair<std::shared_ptr<TaskAccesses>, std::vector<KnownMemory::Area>> find_footprint(
      const KernelLaunch& launch, const Pointers& pointers);

  const PtxProgram& program_;
  std::vector<DeclaredAccesses> declarations_;
  std::map<std::pair<const ptx::KernelFacts*, std::vector<ptx::Word>>, ptx::Reach> reaches_;
};

}  // namespace fatkernel
