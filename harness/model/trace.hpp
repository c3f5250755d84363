// Where and when the blocks, launches and copies of one run took place, and the figures that
// follow.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "harness/model/mix.hpp"

namespace fatkernel {

enum class Activity : std::uint8_t { kernel, upload, download, local_copy, library_call };

const char* name_of(Activity activity);
Activity activity_of(const Mix& mix, const Task& task);

/// One step of a plan. Times count from the start of the run.
struct StepSpan {
  std::string name;  ///< Of its first task.
  std::size_t tasks = 1;
  Activity activity = Activity::kernel;
  std::size_t lane = 0;
  std::uint64_t ready_ns = 0;  ///< When its lane came to it. For a kernel, the same as the next.
  std::uint64_t start_ns = 0;
  std::uint64_t end_ns = 0;
};

/// In issue order.
using Timeline = std::vector<StepSpan>;

/// Events show when a copy was ready and when it ended, but not when an engine took it up. This
/// models the link as carrying one copy each way at a time: an upload or download starts when it is
/// ready and the last one in its direction has ended.
void infer_copy_starts(Timeline& timeline);

/// A stretch of time in which an SM ran a kernel. Times count from the first block's start.
struct Interval {
  std::size_t kernel = 0;  ///< An index into Trace::kernels.
  std::size_t sm = 0;      ///< The hardware's id. Ids may have gaps.
  std::uint64_t start_ns = 0;
  std::uint64_t end_ns = 0;

  friend auto operator<=>(const Interval&, const Interval&) = default;
};

struct TracedTask {
  std::string name;
  /// In the order of the task's own grid, x fastest. A block that was cut has one for each piece.
  std::vector<Interval> blocks;
};

struct Trace {
  std::size_t sm_count = 0;  ///< Of the device, whether or not each did any work.
  std::vector<std::string> kernels;
  std::vector<TracedTask> tasks;
  Timeline timeline{};  ///< Only for a mix with copies, or kernels without PTX.
};

/// An SM is busy while it runs at least one body. The span runs from the first start to the last
/// end.
struct SmMetrics {
  double idle_pct = 0;       ///< 100 * (1 - mean busy / span), over all the device's SMs.
  double imbalance_pct = 0;  ///< 100 * (1 - mean busy / greatest busy).
  double tail_us = 0;        ///< The last end less the median of the working SMs' last ends.
};

/// How long a task takes when it has the GPU to itself.
struct TaskTiming {
  double block_us = 0;  ///< Its median block.
  double alone_us = 0;  ///< From its first block's start to its last block's end.
};

/// Requires at least one block.
TaskTiming timing_of(const TracedTask& task);

/// Joins the blocks of one kernel that touch or overlap on one SM. Sorted by kernel, SM and start.
std::vector<Interval> merge_blocks(const Trace& trace);

/// Empty if no block lasted long enough for the clock to step.
std::optional<SmMetrics> sm_metrics(const Trace& trace);

}  // namespace fatkernel
