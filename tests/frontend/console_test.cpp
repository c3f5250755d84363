#include "frontend/console.hpp"

#include <chrono>
#include <thread>

#include <gtest/gtest.h>

namespace fatkernel::frontend {
namespace {

TEST(ConsoleDeathTest, ARunThatNeverEndsIsNamedAndExitsWithFour) {
  const auto hang = [] {
    const Watchdog watchdog = start_watchdog(0.1);
    const Doing doing("task spin");
    const GpuWait wait;
    std::this_thread::sleep_for(std::chrono::seconds(20));
  };
  EXPECT_EXIT(hang(), testing::ExitedWithCode(4), "task spin: .* after 0.1 s.*--timeout");
}

}  // namespace
}  // namespace fatkernel::frontend
