// What the planner knows of each task: the resources of its blocks, and how long they take.
#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "harness/plan/block_chains.hpp"
#include "harness/plan/strategy.hpp"

namespace fatkernel {

using KindId = std::size_t;  ///< An index into TaskAnalysis::kinds().

/// What each block of a launch takes of an SM.
struct BlockResources {
  int registers = 0;
  std::size_t threads = 0;
  std::size_t shared_bytes = 0;
  std::size_t occupancy = 0;  ///< Blocks that fit on an SM. 0 if there can be no such launch.
};

/// The tasks that run one kernel with one size of block and of shared memory.
struct Kind {
  std::string kernel;
  KernelTraits traits;
  BlockResources alone;
  KindId first_of_kernel;  ///< The first kind that runs this kernel.

  /// Its last warp would wait for threads that a larger block keeps alive.
  [[nodiscard]] bool splits_warp() const {
    return traits.threads_cooperate && alone.threads % 32 != 0;
  }
  [[nodiscard]] std::size_t fused_shared_bytes() const {
    return alone.shared_bytes + traits.fused_padding_bytes;
  }
};

struct TaskFacts {
  static constexpr KindId not_a_kernel = no_limit;

  KindId kind = not_a_kernel;
  std::size_t blocks = 0;
  TaskTiming timing{};
  /// The time for which it would hold the whole GPU, were its work spread evenly.
  double work_us = 0;
  double memory_us = 0;  ///< What moving its operands takes at the memory's peak rate.

  [[nodiscard]] bool is_kernel() const { return kind != not_a_kernel; }
  /// `work_us` if the memory were no limit: under half of the SMs can keep that busy.
  [[nodiscard]] double sm_work_us() const {
    return work_us - (0.55 * std::min(memory_us, work_us));
  }
};

class TaskAnalysis {
 public:
  /// The problem must outlive the analysis.
  explicit TaskAnalysis(const Problem& analysed);

  [[nodiscard]] const std::vector<Kind>& kinds() const { return kinds_; }
  [[nodiscard]] const TaskFacts& operator[](TaskId task) const { return tasks_[task]; }
  [[nodiscard]] std::size_t size() const { return tasks_.size(); }

  /// Adds a kind to a set, and drops those that then decide nothing of a fat launch. What stays is
  /// one kind per kernel and the extremes of block size, shared memory, occupancy and
  /// `splits_warp`, ascending.
  void add_kind(std::vector<KindId>& kinds, KindId kind) const;
  /// Such a set for some kernel tasks.
  [[nodiscard]] std::vector<KindId> kinds_of(std::span<const TaskId> tasks) const;
  [[nodiscard]] const FusionCost& fusion_cost(const std::vector<KindId>& kinds) const;
  /// Of a fat launch of these kinds, which must be ascending.
  [[nodiscard]] BlockResources fused_resources(const std::vector<KindId>& kinds, Form form,
                                               std::size_t width = 1,
                                               std::size_t piece_threads = 0) const;
  /// Of a step of kernels.
  [[nodiscard]] BlockResources resources(const Step& step) const;

  /// Of a step of chains.
  [[nodiscard]] const ChainedTasks& chains_of(const Step& step) const;

  /// Whether a step of chains may have this `piece_threads`.
  [[nodiscard]] bool may_cut(const Step& step, std::size_t piece_threads) const;

  /// Whether the task alone is several waves of blocks over the whole GPU.
  [[nodiscard]] bool fills_gpu(TaskId task) const;
  /// Whether the step may be held to a partition, padded or given a carve-out.
  [[nodiscard]] bool may_confine(const Step& step) const;
  /// Whether it is, though it may not be.
  [[nodiscard]] bool is_wrongly_confined(const Step& step) const {
    return (step.partition || step.min_shared_bytes > 0 || step.carve_out_pct) &&
           !may_confine(step);
  }
  /// Whether the step may be launched before the one ahead of it has ended.
  [[nodiscard]] bool may_start_early(const Step& step) const;

  const Problem& problem;

 private:
  [[nodiscard]] TaskFacts facts_of(TaskId id, KindId kind) const;
  void pool_block_times();

  std::vector<Kind> kinds_;
  std::vector<TaskFacts> tasks_;
  bool overlaps_launches_;
  mutable std::map<std::vector<KindId>, FusionCost> fusion_costs_;  // The back end may be slow.
  mutable std::map<std::pair<std::vector<TaskId>, std::size_t>, ChainedTasks> chains_;
};

}  // namespace fatkernel
