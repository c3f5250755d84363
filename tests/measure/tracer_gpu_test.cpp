#include <algorithm>
#include <chrono>
#include <set>

#include "bench/mix_builder.hpp"
#include "harness/measure/tracer.hpp"
#include "tests/support/gpu_test.hpp"
#include "tests/support/test_kernels.hpp"

namespace fatkernel::test {
namespace {

using namespace std::chrono_literals;

class TracerGpu : public GpuTest {
 protected:
  /// A trace of every plan of every strategy, serial's first.
  std::vector<std::pair<Plan, Trace>> traces(const DeviceCode& code = bench::builtin_code()) {
    const MixMemory memory(builder.mix);
    const Verifier verifier(memory, code, stream);
    const Tracer tracer(memory, code, stream, device.sm_count);
    const Timer timer(memory, stream, Cache::warm, device);
    Testbed testbed(memory, code, verifier, timer);
    std::vector<std::pair<Plan, Trace>> result;
    for (const Plan& plan : all_plans(builder.mix, code)) {
      verifier.verify(prepare(plan, memory, code));
      result.emplace_back(
          plan,
          tracer.trace(plan, {.gpu_us = {1}}, testbed, {.min_rounds = 7, .noise_share = 1}).trace);
    }
    return result;
  }

  bench::MixBuilder builder;
};

TEST_F(TracerGpu, ThreadsThatReturnBeforeABarrierAreRightTracedOrNot) {
  add_quirky_task(builder.mix, Quirk::early_return);
  add_quirky_task(builder.mix, Quirk::none);
  for (const auto& [plan, trace] : traces(quirky_code())) {
    ASSERT_EQ(trace.tasks.size(), 2U) << plan.summary;
    EXPECT_EQ(trace.tasks[0].blocks.size(), 4U);
  }
}

TEST_F(TracerGpu, EveryWorkloadIsRightWhenTracedAndAReaderStartsAfterItsWriter) {
  builder.triad(builder.bias_add(5000));
  builder.saxpy(100);
  builder.dot(9000);
  builder.sgemm(bench::Tile::small, 65);
  builder.sgemm(bench::Tile::large, 128);
  for (const auto& [plan, trace] : traces()) {
    EXPECT_EQ(trace.kernels.size(), 6U);
    EXPECT_GE(std::ranges::min(trace.tasks.at(1).blocks, {}, &Interval::start_ns).start_ns,
              std::ranges::max(trace.tasks.at(0).blocks, {}, &Interval::end_ns).end_ns)
        << plan.summary;
  }
}

TEST_F(TracerGpu, WarpsThatWaitAtALastBarrierDoNotShortenTheirBlock) {
  builder.spin(64, 20us);
  builder.spin(64, 20us);
  for (const DeviceCode* code : {&bench::builtin_code(), bench::builtin_code().reference}) {
    for (const auto& [plan, trace] : traces(*code)) {
      const auto length_ns = [](const Interval& block) { return block.end_ns - block.start_ns; };
      EXPECT_GE(length_ns(std::ranges::min(trace.tasks.at(0).blocks, {}, length_ns)), 19'000U)
          << plan.summary;
    }
  }
}

class TracerKnownAnswerGpu : public TracerGpu {};

TEST_F(TracerKnownAnswerGpu, OneBlockLeavesAllButOneSmIdle) {
  builder.spin(1, 200us);
  const double all_but_one = 100 - (100.0 / static_cast<double>(device.sm_count));
  for (const auto& [plan, trace] : traces()) {
    const SmMetrics metrics = sm_metrics(trace).value();
    EXPECT_NEAR(metrics.idle_pct, all_but_one, 1e-9) << plan.summary;
    EXPECT_NEAR(metrics.imbalance_pct, all_but_one, 1e-9);
    EXPECT_EQ(metrics.tail_us, 0);
    const Interval block = trace.tasks.at(0).blocks.at(0);
    EXPECT_GE(block.end_ns - block.start_ns, 200'000U);
    EXPECT_LT(block.end_ns - block.start_ns, 205'000U);
  }
}

TEST_F(TracerKnownAnswerGpu, ABlockOnEverySmLeavesNoneIdle) {
  builder.spin(device.sm_count, 400us, bench::over_half_an_sm(device));
  for (const auto& [plan, trace] : traces()) {
    std::set<std::size_t> sms;
    for (const Interval& block : trace.tasks.at(0).blocks) sms.insert(block.sm);
    EXPECT_EQ(sms.size(), device.sm_count) << plan.summary;
    EXPECT_LT(sm_metrics(trace).value().idle_pct, 2);
    EXPECT_LT(sm_metrics(trace).value().imbalance_pct, 1);
  }
}

TEST_F(TracerKnownAnswerGpu, ALongTaskBesideAShortOneLeavesAKnownTail) {
  const std::size_t few = device.sm_count / 4;
  builder.spin(few, 800us, bench::over_half_an_sm(device));
  builder.spin(device.sm_count - few, 200us, bench::over_half_an_sm(device));
  const double long_share = static_cast<double>(few) / static_cast<double>(device.sm_count);
  const double mean_busy_us = (800 * long_share) + (200 * (1 - long_share));
  for (const auto& [plan, trace] : traces()) {
    SCOPED_TRACE(plan.summary);
    const SmMetrics metrics = sm_metrics(trace).value();
    const bool side_by_side = plan.steps.back().fused() || plan.steps.back().lane != 0;
    EXPECT_NEAR(metrics.idle_pct, 100 * (1 - (mean_busy_us / (side_by_side ? 800 : 1000))), 1.5);
    if (!side_by_side) continue;
    EXPECT_NEAR(metrics.imbalance_pct, 100 * (1 - (mean_busy_us / 800)), 1);
    EXPECT_NEAR(metrics.tail_us, 600, 15);
  }
}

}  // namespace
}  // namespace fatkernel::test
