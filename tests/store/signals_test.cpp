#include "harness/store/signals.hpp"

#include <csignal>
#include <cstdio>
#include <thread>

#include <gtest/gtest.h>

namespace fatkernel {
namespace {

TEST(HeldSignalsDeathTest, PutOffASignalToAnyThreadUntilTheLastIsGone) {
  const auto work = [] {
    const HeldSignals outer;
    std::thread([] {
      const HeldSignals inner;
      std::raise(SIGTERM);
    }).join();
    if (is_asked_to_end()) std::fputs("tidied up", stderr);
  };
  EXPECT_EXIT(work(), testing::KilledBySignal(SIGTERM), "tidied up");
}

TEST(HeldSignals, LeaveAProgramsOwnHandlersAsTheyWere) {
  static volatile std::sig_atomic_t handled = 0;
  const auto term_before = std::signal(SIGTERM, [](int) { handled = 1; });
  const auto hang_up_before = std::signal(SIGHUP, SIG_IGN);
  const auto interrupt_before = std::signal(SIGINT, SIG_DFL);
  {
    const HeldSignals held;
    std::raise(SIGTERM);
    std::raise(SIGHUP);
    EXPECT_FALSE(is_asked_to_end());
    EXPECT_TRUE(handled == 1);
  }
  std::signal(SIGTERM, term_before);
  EXPECT_EQ(std::signal(SIGHUP, hang_up_before), SIG_IGN);
  EXPECT_EQ(std::signal(SIGINT, interrupt_before), SIG_DFL);
}

}  // namespace
}  // namespace fatkernel
