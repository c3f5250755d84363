#include "harness/store/process.hpp"

#include <csignal>
#include <string>

#include <gmock/gmock.h>
#include <sys/wait.h>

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

TEST(Process, GivesItsStatusWhateverIsDoneWithSigchld) {
  const auto reap_all = +[](int) {
    while (waitpid(-1, nullptr, WNOHANG) > 0) {
    }
  };
  for (const auto handler : {SIG_DFL, SIG_IGN, reap_all}) {
    const auto before = std::signal(SIGCHLD, handler);
    EXPECT_TRUE(run_script("exit 0").succeeded);
    EXPECT_FALSE(run_script("exit 1").succeeded);
    EXPECT_EQ(run_script("echo last words >&2; kill -ABRT $$").output,
              "last words\n/bin/sh was ended by signal 6 (Aborted)\n");
    std::signal(SIGCHLD, before);
  }
}

TEST(Process, GetsItsWordsAsTheyAre) {
  const TemporaryFolder scratch;
  const std::string word = R"($(exit) `x` * ; "a  b" \ $@)";
  EXPECT_EQ(run_process({"/usr/bin/printf", "%s|", word, ""}, scratch.path(), scratch).output,
            word + "||");
}

}  // namespace
}  // namespace fatkernel::test
