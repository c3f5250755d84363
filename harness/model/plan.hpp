// A Plan is one way to run a Mix. It is plain data, which `lower` turns into an Executable.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <fatkernel/dispatch.hpp>

#include "harness/model/mix.hpp"

namespace fatkernel {

using StepId = std::size_t;  ///< An index into Plan::steps.

inline constexpr std::size_t max_launch_blocks = 0x7fffffff;

/// How a launch hands out its tasks' blocks. In all but `grid`, a task may depend on those that
/// stand before it in the step.
enum class Form : std::uint8_t {
  grid,      ///< Each block looks its work up from blockIdx.
  tickets,   ///< Each block draws one ticket.
  resident,  ///< Blocks stay, and draw tickets until there are none.
  chains,    ///< Each block runs block chains, with a barrier between their levels.
};

/// A block of chains has this many barriers for its groups.
inline constexpr std::size_t max_chain_width = 15;

/// When a step starts, against the one before it on its lane. Either way it ends after that one.
/// The last two use programmatic dependent launch, and such a step has no `after`.
enum class Start : std::uint8_t {
  after_end,
  early,   ///< Its blocks take their places and find their work, and then wait for that one's end.
  beside,  ///< It runs as soon as all of that one's blocks are running. That one must not be
           ///< `early`: CUDA shows earlier writes only to a launch that waits for them.
};

/// One task alone, several kernels as one fat launch whose blocks stand in this order, or several
/// copies, of which neighbours in memory are made as one.
struct Step {
  std::vector<TaskId> tasks;
  /// A stream, or a branch of the graph.
  std::size_t lane = 0;
  /// Earlier steps on other lanes that must end first.
  std::vector<StepId> after{};
  Dispatch dispatch = Dispatch::automatic;
  Form form = Form::grid;
  Start start = Start::after_end;
  bool urgent = false;    ///< Has the highest priority.
  bool prefetch = false;  ///< Blocks that wait or take turns ask L2 for their inputs ahead.
  /// The share of an SM's shared memory to keep from L1, or else the driver's choice.
  std::optional<std::uint8_t> carve_out_pct{};
  /// An index into Plan::partition_sms. All the steps of a lane have the same.
  std::optional<std::uint8_t> partition{};
  std::uint32_t resident_blocks = 0;  ///< 0 for all that fit.
  /// Blocks take at least this much, so that fewer fit on one SM.
  std::uint32_t min_shared_bytes = 0;
  /// The host waits for its end before it issues the next, as cudaMemcpy does. Not in a graph.
  bool blocking = false;
  /// Each block of a grid runs up to this many of its task's blocks in turn, which saves starting
  /// them. Tasks whose kernels cannot loop keep a block for each. A block of chains takes up to
  /// this many turns for a level.
  std::uint8_t coarsening = 1;
  /// A block of chains has this many groups of threads, which each run a task's block at a time.
  std::uint8_t width = 1;
  /// Unless it is 0, chains cut larger blocks into pieces of this many threads, which may then run
  /// on different SMs. It is a multiple of 32.
  std::uint16_t piece_threads = 0;

  [[nodiscard]] bool has_queue() const { return form == Form::tickets || form == Form::resident; }
  [[nodiscard]] bool fused() const {
    return tasks.size() > 1 || form != Form::grid || coarsening > 1;
  }
  /// Whether its launch differs from a plain one in more than when it starts.
  [[nodiscard]] bool has_settings() const {
    return urgent || prefetch || carve_out_pct || min_shared_bytes > 0;
  }
  /// Whether it takes FusionCost::looping_registers. A coarsened block that prefetches is short of
  /// occupancy more than of time, and reads its arguments again in each turn.
  [[nodiscard]] bool keeps_loop_state() const {
    return form != Form::grid || (coarsening > 1 && !prefetch);
  }
  /// The dynamic shared memory that gives its blocks `min_shared_bytes` in all.
  [[nodiscard]] std::size_t padded(std::size_t dynamic_bytes, std::size_t static_bytes) const {
    return std::max<std::size_t>(static_bytes + dynamic_bytes, min_shared_bytes) - static_bytes;
  }
  /// Whether its tasks are kernels that a back end may change.
  [[nodiscard]] bool is_rewritable(const Mix& mix) const {
    return mix.tasks[tasks.front()].rewritable() != nullptr;
  }
  friend bool operator==(const Step&, const Step&) = default;
};

struct Plan {
  std::string summary;      ///< For people: "32 branches".
  std::vector<Step> steps;  ///< In issue order.
  bool as_graph = false;    ///< Replayed as a CUDA graph, and not issued step by step.
  /// The SMs asked for by each green context. Each takes whole groups of SMs, in order, and the
  /// last may also have the SMs that are in no group.
  std::vector<std::size_t> partition_sms{};
  /// For people: what was fused, what was left out and why.
  std::vector<std::string> explanation{};
  /// Set on the planner's own candidates, which a tuner that is out of time may leave untried.
  std::optional<double> modelled_us{};

  /// Whether the two differ only in what they tell people.
  [[nodiscard]] bool runs_like(const Plan& other) const {
    return as_graph == other.as_graph && partition_sms == other.partition_sms &&
           steps == other.steps;
  }
  friend bool operator==(const Plan&, const Plan&) = default;
};

/// For each task, how many blocks or pieces of blocks a trace of the plan has.
inline std::vector<std::size_t> traced_blocks(const Mix& mix, const Plan& plan) {
  std::vector<std::size_t> counts(mix.tasks.size());
  std::ranges::transform(mix.tasks, counts.begin(), &Task::blocks);
  for (const Step& step : plan.steps) {
    if (step.piece_threads == 0) continue;
    for (const TaskId task : step.tasks)
      counts[task] *= pieces_in(mix.tasks[task].launch()->block.volume(), step.piece_threads);
  }
  return counts;
}

/// A plan that was considered, for the record.
struct Candidate {
  std::string summary;
  std::optional<double> modelled_us{};
  std::optional<double> raced_us{};  ///< The median of the samples that it was judged by.
  std::size_t samples = 0;
};

}  // namespace fatkernel
