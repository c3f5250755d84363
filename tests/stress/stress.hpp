// What the stress tests share.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include <gtest/gtest.h>

#include "harness/measure/watchdog.hpp"

namespace fatkernel::test {

inline constexpr const char* ring_file = SOURCE_DIR "/tests/stress/ring.yaml";

/// $FATKERNEL_STRESS_PERCENT of `count`, rounded up. That is 100 unless it is set.
unsigned scaled(unsigned count);

/// Puts `name` on the failures in its scope, and ends the program if that scope lasts two minutes.
class Watched {
 public:
  explicit Watched(const std::string& name);

 private:
  testing::ScopedTrace trace_;
  Watchdog watchdog_;
  GpuWait wait_;
};

/// Calls `round` until pools have filled, and expects 1,000 more calls to keep no memory. The heap
/// must be level over the last half. Free memory is the whole GPU's, so another process would spoil
/// this.
void expect_no_growth(const std::function<void()>& round);

/// Holds all the GPU's free memory but about `spare_bytes`, for as long as the result lives.
[[nodiscard]] std::vector<std::shared_ptr<void>> fill_gpu(std::size_t spare_bytes);

}  // namespace fatkernel::test
