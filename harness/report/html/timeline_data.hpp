// Traces as the JSON that assets/trace.js reads, within a set size.
#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include "harness/report/stored_trace.hpp"

namespace fatkernel {

struct TimelineLimits {
  std::size_t traces = 250;
  std::size_t bytes_each = 4'000'000;    ///< So that zooming stays smooth.
  std::size_t bytes_in_all = 8'000'000;  ///< So that the page opens quickly.
};

/// The JSON of each of `count` traces, which `read` may be asked for twice. Small ones stay exact,
/// and the rest share the bytes that are left, cut into slices of time. One that is past the limit
/// on their number, or that no slicing makes small enough, is `null`.
std::vector<std::string> format_timelines(std::size_t count,
                                          const std::function<StoredTrace(std::size_t)>& read,
                                          const TimelineLimits& limits = {});

}  // namespace fatkernel
