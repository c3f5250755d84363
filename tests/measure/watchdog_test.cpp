#include "harness/measure/watchdog.hpp"

#include <chrono>
#include <future>

#include <gtest/gtest.h>

namespace fatkernel {
namespace {

using namespace std::chrono_literals;

TEST(Watchdog, BarksOnlyAtAWaitAndNamesWhatItIsFor) {
  std::promise<std::string> bark;
  std::future<std::string> heard = bark.get_future();
  const Watchdog watchdog(0.05, [&](const std::string& doing) { bark.set_value(doing); });
  const Doing outer("the mix");
  {
    const Doing ended("another task");
  }
  EXPECT_EQ(heard.wait_for(300ms), std::future_status::timeout);
  const GpuWait wait;
  ASSERT_EQ(heard.wait_for(60s), std::future_status::ready);
  EXPECT_EQ(heard.get(), "the mix");
}

}  // namespace
}  // namespace fatkernel
