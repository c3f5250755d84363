// The rules: what kept a run from going faster at one moment.
#pragma once

#include <cstdint>
#include <optional>

#include "harness/diagnose/moments.hpp"

namespace fatkernel {

enum class Cause : std::uint8_t {
  launch_bound,
  fills_gpu,
  arithmetic,  ///< The GPU is full too, but with few threads.
  block_slots,
  registers,
  shared_memory,
  carve_out,
  hardware_queues,
  stream_order,
  dependency_chain,
  long_tail,
  few_blocks,
  register_tax,
  memory_bandwidth,
  copies,
  unclear,
};

struct Blame {
  Cause cause;
  std::optional<TaskId> task{};     ///< The one that was running.
  std::optional<StepId> waiting{};  ///< A launch that was not.
};

Blame find_blame(const RunFacts& facts, const Schedule& schedule, const Moment& moment);

/// Whether the task alone is enough waves of blocks for its time alone to compare with its time in
/// a fat launch.
bool is_many_waves(const RunFacts& facts, const Schedule& schedule, TaskId task);

/// The task of a launch that takes the most registers by itself.
TaskId hungriest_of(const RunFacts& facts, StepId step);

}  // namespace fatkernel
