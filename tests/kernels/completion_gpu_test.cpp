#include <chrono>
#include <cmath>
#include <future>
#include <iostream>

#include <gmock/gmock.h>

#include <fatkernel/completion.hpp>

#include "bench/mix_builder.hpp"
#include "harness/measure/watchdog.hpp"
#include "harness/support/stopwatch.hpp"
#include "tests/support/gpu_test.hpp"
#include "tests/support/test_kernels.hpp"
#include "tests/support/throws.hpp"
#include "tools/common/console.hpp"
#include "tools/common/exit_code.hpp"

namespace fatkernel::test {
namespace {

using namespace std::chrono_literals;

class CompletionGpu : public GpuTest, public testing::WithParamInterface<Wait> {
 protected:
  bench::MixBuilder builder;
};
using CompletionGpuKnownAnswer = CompletionGpu;
using CompletionGpuDeathTest = CompletionGpu;

TEST_P(CompletionGpu, IsDoneAtFirstAndAWaitShowsTheWorksResultsEachTime) {
  const Range done = builder.spin(1, 2ms);
  builder.mix.buffers[done.buffer].space = Space::mapped;
  const MixMemory memory(builder.mix);
  const Enqueue work = prepare({"", {{.tasks = {0}}}}, memory, bench::builtin_code());
  Completion completion(GetParam());
  EXPECT_TRUE(completion.done() && completion.wait_for(0s));
  completion.wait();
  for (int round = 0; round < 4; ++round) {
    *memory.address(done) = 0;
    work(stream);
    completion.record(stream);
    if (round < 2) {
      completion.wait();
    } else {
      ASSERT_TRUE(completion.wait_for(round == 2 ? 1h : std::chrono::hours::max()));
    }
    EXPECT_EQ(*memory.address(done), 1);
    EXPECT_TRUE(completion.done());
  }
}

TEST_P(CompletionGpuKnownAnswer, WorkThatDoesNotEndTimesOutAndCanBeLeftBehind) {
  Completion completion(GetParam(), 10s);  // An interval must not stretch a time-out.
  const bool held = Gate().hold(stream, 20s, [&] {
    completion.record(stream);
    Completion(GetParam()).record(stream);
    completion.record(stream);
    EXPECT_FALSE(completion.done());
    EXPECT_EQ(cudaGetLastError(), cudaSuccess);
    for (const double seconds : {0.0, -1.0, std::nan("")}) {
      EXPECT_FALSE(completion.wait_for(Completion::Seconds(seconds)));
    }
    const Stopwatch stopwatch;
    EXPECT_FALSE(completion.wait_for(70ms));
    EXPECT_THAT(stopwatch.seconds(), testing::AllOf(testing::Ge(0.07), testing::Lt(5)));
  });
  EXPECT_TRUE(held);
  EXPECT_TRUE(completion.done());
}

TEST_P(CompletionGpu, RefusesAStreamUnderCaptureAndLeavesTheCaptureWhole) {
  Completion completion(GetParam());
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal), "capturing");
  EXPECT_THAT([&] { completion.record(stream); }, throws<std::invalid_argument>("capture"));
  cudaGraph_t graph = nullptr;
  EXPECT_EQ(cudaStreamEndCapture(stream, &graph), cudaSuccess);
  Graph(graph).reset();
}

TEST_P(CompletionGpu, AWaitLeavesAnotherThreadsCaptureWhole) {
  Completion completion(GetParam());
  completion.record(stream);
  const Stream captured = make_stream();
  check(cudaStreamBeginCapture(captured.get(), cudaStreamCaptureModeGlobal), "capturing");
  EXPECT_NO_THROW(std::async(std::launch::async, [&] { completion.wait(); }).get());
  cudaGraph_t graph = nullptr;
  EXPECT_EQ(cudaStreamEndCapture(captured.get(), &graph), cudaSuccess);
  Graph(graph).reset();
}

TEST_P(CompletionGpuDeathTest, AFaultEndsAWaitThatHasNoTimeOut) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");  // A fault spoils the process's CUDA context.
  add_quirky_task(builder.mix, Quirk::fault);
  const auto run = [&] {
    const MixMemory memory(builder.mix);
    const Enqueue fault = prepare({"", {{.tasks = {0}}}}, memory, quirky_code());
    (void)quirky_code().backend.traits("quirky");  // Loads it.
    Completion completion(GetParam());
    // The gate opens by itself, when the wait has begun.
    (void)Gate().hold(stream, 100ms, [&] {
      fault(stream);
      completion.record(stream);
      try {
        completion.wait();
      } catch (const std::exception& error) {
        std::cerr << error.what();
        std::_Exit(static_cast<int>(frontend::exit_code_of(error)));
      }
    });
  };
  EXPECT_EXIT(run(), testing::ExitedWithCode(4), "waiting for the GPU: an illegal memory access");
}

TEST_P(CompletionGpuDeathTest, TheWatchdogEndsAWaitForAKernelThatDoesNotEnd) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto run = [&] {
    const Watchdog watchdog = frontend::start_watchdog(0.2);
    Completion completion(GetParam());
    (void)Gate().hold(stream, 30s, [&] {  // The shut gate is that kernel.
      completion.record(stream);
      const Doing doing("task endless");
      const GpuWait wait;
      completion.wait();
    });
  };
  EXPECT_EXIT(run(), testing::ExitedWithCode(4), "task endless: still running on the GPU");
}

auto every_way() {
  return testing::Values(Wait::spin, Wait::yield, Wait::block, Wait::poll, Wait::callback);
}
std::string name_way(const testing::TestParamInfo<Wait>& info) {
  constexpr const char* names[] = {"spin", "yield", "block", "poll", "callback"};
  return names[info.index];
}
INSTANTIATE_TEST_SUITE_P(Ways, CompletionGpu, every_way(), name_way);
INSTANTIATE_TEST_SUITE_P(Ways, CompletionGpuKnownAnswer, every_way(), name_way);
INSTANTIATE_TEST_SUITE_P(Ways, CompletionGpuDeathTest, every_way(), name_way);

}  // namespace
}  // namespace fatkernel::test
