// The rules: what kept a run from going faster at one instant.
#pragma once

#include <cstdint>
#include <optional>

#include "harness/diagnose/progress.hpp"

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
  brief_tail,  ///< The last blocks are too short to be worth splitting.
  register_tax,
  width_tax,
  memory_bandwidth,
  copies,
  unclear,
};

struct Attribution {
  Cause cause;
  std::optional<TaskId> task{};     ///< The one that was running.
  std::optional<StepId> waiting{};  ///< A launch with blocks that were not.
};

Attribution attribute(const RunFacts& facts, const Schedule& schedule, const SmSample& sample,
                      const Progress& progress);

/// Whether the task alone is enough waves of blocks for its time alone to compare with its time in
/// a fat launch.
bool is_many_waves(const RunFacts& facts, const Schedule& schedule, TaskId task);

/// Twice the time of an empty launch.
inline double brief_us(const DeviceSpec& device) { return 2 * device.launch_us; }

/// With this share of its threads in use, an SM counts as full if blocks are waiting.
inline constexpr double useful_thread_share = 0.55;
/// And so it does with this share of its peak arithmetic.
inline constexpr double saturated_arithmetic_share = 0.5;

}  // namespace fatkernel
