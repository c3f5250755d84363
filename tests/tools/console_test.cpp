#include "tools/common/console.hpp"

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <thread>

#include <gmock/gmock.h>
#include <unistd.h>

#include <fatkernel/error.hpp>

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

/// Ends as a program does that prints a line and then meets `code`, with both streams in one log.
[[noreturn]] void end_with(cudaError_t code) {
  dup2(STDERR_FILENO, STDOUT_FILENO);
  std::setvbuf(stdout, nullptr, _IOFBF, BUFSIZ);
  std::_Exit(run_program([&]() -> ExitCode {
    std::fputs("Measuring\n", stdout);
    throw CudaError(code, "running task blur");
  }));
}

TEST(ConsoleDeathTest, ABadAddressComesLastWithWhatToCheck) {
  for (const cudaError_t code :
       {cudaErrorIllegalAddress, cudaErrorInvalidAddressSpace, cudaErrorMisalignedAddress}) {
    EXPECT_EXIT(end_with(code), testing::ExitedWithCode(4),
                "Measuring\n.*running task blur: .*bad address: check its grid");
  }
}

TEST(ConsoleDeathTest, OtherFaultsAreNotBlamedOnAnAddress) {
  EXPECT_EXIT(end_with(cudaErrorAssert), testing::ExitedWithCode(4),
              testing::EndsWith("(cudaErrorAssert)\n"));
}

}  // namespace
}  // namespace fatkernel::frontend
