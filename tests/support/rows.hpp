#pragma once

#include <string>

#include "harness/model/result.hpp"

namespace fatkernel::test {

/// A made-up row with every column filled.
inline Row timed_row(const std::string& mix, const std::string& strategy, double gpu_us,
                     double noise_us = 0.125) {
  return {.mix = mix,
          .strategy = strategy,
          .device = "Test GPU",
          .status = Status::ok,
          .plan = "a plan",
          .tasks = 3,
          .launches = 2,
          .times = Times{.samples = 31,
                         .gpu_us = {gpu_us, gpu_us - 1, gpu_us + 2, noise_us},
                         .wall_us = gpu_us + 7,
                         .submit_us = 4},
          .speedup = 1.5,
          .sm = SmMetrics{40, 30, 2.5},
          .trace_overhead_pct = -0.25};
}

inline Row untimed_row(const std::string& mix, const std::string& strategy, Status status,
                       const std::string& note) {
  return {.mix = mix, .strategy = strategy, .status = status, .note = note, .tasks = 3};
}

}  // namespace fatkernel::test
