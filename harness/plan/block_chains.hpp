// Launches in which each block runs whole block chains (model/chain_finder.hpp), level by level.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "harness/model/backend.hpp"
#include "harness/model/chain_finder.hpp"
#include "harness/model/plan.hpp"

namespace fatkernel {

/// Finding chains takes about a second for a launch of this many.
inline constexpr std::size_t max_chained_blocks = 1 << 19;
inline constexpr std::size_t max_chained_tasks = 0xffff;

/// Null for a task that cannot be in a block chain, since what it touches is not known, or its
/// place matters for more than that.
std::shared_ptr<const TaskAccesses> accesses_for_chains(const Mix& mix, TaskId task,
                                                        const FusionCosts& costs);

/// For each task, whether it has waits that no accesses explain.
std::vector<bool> find_stated_waits(const Mix& mix);

/// The block chains of some tasks.
struct ChainedTasks {
  /// Each task must have accesses, and stand after those that it depends on. The last
  /// argument is a Step's `piece_threads`.
  ChainedTasks(const Mix& mix, const Dependencies& dependencies, std::span<const TaskId> ids,
               const FusionCosts& costs, std::size_t threads_of_piece);

  /// The most blocks that one chain has in one level.
  [[nodiscard]] std::size_t widest() const { return std::ranges::max(widths); }
  /// `width` and `turns` are a Step's `width` and `coarsening`.
  [[nodiscard]] BlockChains schedule(std::size_t width, std::size_t turns) const;

  struct Block {
    std::uint32_t level, task, number;
    std::uint8_t piece;
  };
  std::vector<std::shared_ptr<const TaskAccesses>> accesses;
  std::vector<ChainTask> tasks;
  std::vector<std::uint32_t> chain_of;     ///< For each block, in the tasks' order.
  std::vector<std::vector<Block>> chains;  ///< Each by level.
  std::vector<std::size_t> widths;         ///< Of each chain.
};

}  // namespace fatkernel
