#include <chrono>
#include <stdexcept>
#include <thread>

#include "bench/mix_builder.hpp"
#include "harness/measure/timer.hpp"
#include "tests/support/gpu_test.hpp"

namespace fatkernel::test {
namespace {

using namespace std::chrono_literals;

class TimerKnownAnswerGpu : public GpuTest {
 protected:
  /// Times the mix on one stream until the cap, with `before` called on the host ahead of each
  /// submission.
  Times time(Cache cache, const std::function<void()>& before = [] {}) {
    const DeviceCode& code = bench::builtin_code();
    const MixMemory memory(builder.mix);
    memory.reset(stream);
    const Enqueue work = prepare(all_plans(builder.mix, code).front(), memory, code);
    Timer timer(memory, stream, cache, device);
    const std::vector sources = {timer.source({[&](cudaStream_t on) {
      before();
      work(on);
    }})};
    return summarize(
        sample_in_turns(sources, {.min_rounds = no_limit, .max_seconds = 0.2}).front());
  }

  bench::MixBuilder builder;
};

// In a process of its own, this is also the first launch, under lazy module loading.
TEST_F(TimerKnownAnswerGpu, ASpinTakesItsSetLength) {
  builder.spin(1, 500us);
  const Times times = time(Cache::warm);
  EXPECT_TRUE(times.gated);
  EXPECT_GE(times.gpu_us.median, 500);
  EXPECT_LT(times.gpu_us.median, 525);
  EXPECT_GE(times.wall_us, 500);
  EXPECT_LT(times.submit_us, 250);
}

TEST_F(TimerKnownAnswerGpu, ASlowHostShowsInWallTimeAndNotInGpuTime) {
  builder.spin(1, 100us);
  const Times times = time(Cache::warm, [] { std::this_thread::sleep_for(2ms); });
  EXPECT_LT(times.gpu_us.median, 125);
  EXPECT_GE(times.submit_us, 2000);
  EXPECT_GE(times.wall_us, 2100);
}

TEST_F(TimerKnownAnswerGpu, WorkThatBlocksTheHostIsLabelledUngated) {
  builder.spin(1, 100us);
  const Times times = time(Cache::warm, [&] { check(cudaStreamSynchronize(stream), "blocking"); });
  EXPECT_FALSE(times.gated);
  EXPECT_GE(times.gpu_us.median, 100);
  EXPECT_LT(times.gpu_us.median, 1000);
}

TEST_F(TimerKnownAnswerGpu, AnExceptionOpensTheGate) {
  Gate gate;
  const auto fail = [] { throw std::runtime_error("failed"); };
  EXPECT_THROW((void)gate.hold(stream, 1h, fail), std::runtime_error);
  EXPECT_EQ(cudaStreamQuery(stream), cudaSuccess);
  EXPECT_TRUE(gate.hold(stream, 1h, [] {}));
}

TEST_F(TimerKnownAnswerGpu, ColdIsSlowerOnlyForWorkThatFitsInL2) {
  const auto cold_over_warm = [&](std::size_t bytes) {
    builder = {};
    builder.triad(bytes / 12);
    return time(Cache::cold).gpu_us.median / time(Cache::warm).gpu_us.median;
  };
  EXPECT_GT(cold_over_warm(device.l2_bytes / 3), 1.1);
  EXPECT_NEAR(cold_over_warm(device.l2_bytes * 5), 1, 0.1);
}

TEST_F(TimerKnownAnswerGpu, RestoringAHugeInputIsNotTimedAndStopsAtTheCap) {
  const Range y = builder.input("y", std::size_t{1} << 28);
  builder.mix.tasks.push_back(bench::saxpy_task("tiny", builder.input("x", 1), {y.buffer, 0, 1}));
  const Times times = time(Cache::warm);
  EXPECT_LT(times.gpu_us.median, 100);  // Refilling 1 GiB takes several hundred.
  EXPECT_LT(times.wall_us, 200);
  EXPECT_LT(times.samples, 1000U);  // The cap counts wall time, refills included.
}

}  // namespace
}  // namespace fatkernel::test
