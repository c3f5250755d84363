#include "harness/store/signals.hpp"

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <thread>

#include <gtest/gtest.h>

namespace fatkernel {
namespace {

TEST(HeldSignalsDeathTest, PutOffASignalToAnyThreadUntilTheLastIsGone) {
  const auto work = [] {
    handle_requests_to_end(" and ended");
    const HeldSignals outer;
    std::thread([] {
      const HeldSignals inner;
      std::raise(SIGTERM);
    }).join();
    if (is_asked_to_end()) std::fputs("tidied up", stderr);
  };
  EXPECT_EXIT(work(), testing::KilledBySignal(SIGTERM), "tidied up and ended");
}

TEST(HeldSignalsDeathTest, LeaveASignalThatIsIgnoredAlone) {
  const auto work = [] {
    std::signal(SIGHUP, SIG_IGN);
    handle_requests_to_end("ended");
    std::raise(SIGHUP);
    std::_Exit(7);
  };
  EXPECT_EXIT(work(), testing::ExitedWithCode(7), "");
}

TEST(HeldSignalsDeathTest, InstallNoHandlerInAProgramThatOnlyLinksTheLibrary) {
  const auto work = [] {
    std::signal(SIGTERM, SIG_DFL);
    const HeldSignals held;
    std::_Exit(std::signal(SIGTERM, SIG_DFL) == SIG_DFL ? 7 : 1);
  };
  EXPECT_EXIT(work(), testing::ExitedWithCode(7), "");
}

}  // namespace
}  // namespace fatkernel
