#include "harness/store/process.hpp"

#include <csignal>
#include <string>

#include <gmock/gmock.h>

#include "harness/model/errors.hpp"
#include "tests/support/throws.hpp"

namespace fatkernel::test {
namespace {

ProcessResult run_script(const std::string& script) {
  const TemporaryFolder scratch;
  return run_process({"/bin/sh", "-c", script}, scratch.path(), scratch);
}

TEST(Process, IsNotHeldUpByADaemonThatItStarted) {
  const ProcessResult result = run_script("setsid sleep 900 & echo $!");
  EXPECT_TRUE(result.succeeded);
  EXPECT_EQ(kill(std::stoi(result.output), SIGKILL), 0);
}

TEST(Process, GivesAllThatWasPrintedJustBeforeTheEnd) {
  EXPECT_EQ(run_script("head -c 300000 /dev/zero").output.size(), 300'000U);
}

TEST(Process, WhoseExitCodeIsLostIsNotTakenForASuccess) {
  const auto before = std::signal(SIGCHLD, SIG_IGN);
  EXPECT_THAT([] { run_script("exit 1"); }, throws<InputError>("ignores SIGCHLD"));
  std::signal(SIGCHLD, before);
}

}  // namespace
}  // namespace fatkernel::test
