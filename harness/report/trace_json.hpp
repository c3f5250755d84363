// The stored forms of a trace. docs/files.md describes them.
#pragma once

#include <array>
#include <string>

#include "harness/model/result.hpp"
#include "harness/model/trace.hpp"

namespace fatkernel {

inline constexpr int trace_format_version = 1;
inline constexpr std::array step_columns = {"name",     "tasks",    "activity", "lane",
                                            "ready_ns", "start_ns", "end_ns"};

/// When each kernel ran on each SM.
std::string format_merged_trace(const Row& row, const Trace& trace);

/// When each copy and launch ran.
std::string format_timeline(const Row& row, const Trace& trace);

/// Every block of every task.
std::string format_raw_trace(const Row& row, const Trace& trace);

}  // namespace fatkernel
