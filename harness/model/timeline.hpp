// When each copy and launch of one run took place.
#pragma once

#include <cstddef>
#include <cstdint>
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

}  // namespace fatkernel
