#include <set>

#include <gmock/gmock.h>

#include "bench/experiment.hpp"
#include "harness/measure/autotuner.hpp"
#include "harness/measure/comparison.hpp"
#include "harness/runtime/driver.hpp"
#include "tests/support/gpu_test.hpp"

namespace fatkernel::test {
namespace {

using testing::HasSubstr;

class ComparisonGpu : public GpuTest {
 protected:
  std::vector<Measurement> run(const std::vector<Strategy>& chosen = strategies()) {
    return compare("mix", builder.mix, chosen, bench::builtin_code(), device, settings);
  }

  bench::MixBuilder builder;
  Settings settings{.planner = {.tune_seconds = 0.2},
                    .stopping = {.max_seconds = 0}};  // Five samples each.
};

TEST_F(ComparisonGpu, GivesARowPerCacheAndStrategyWithPooledRepetitions) {
  bench::add_swarm(builder, 3);
  settings.caches = {Cache::warm, Cache::cold};
  settings.repetitions = 2;
  const std::vector<Measurement> measurements = run(strategies_named({"serial", "fat"}));
  ASSERT_EQ(measurements.size(), 4U);
  for (const Measurement& measurement : measurements) {
    const Row& row = measurement.row;
    ASSERT_EQ(row.status, Status::ok) << row.note;
    EXPECT_EQ(measurement.repetitions.size(), 2U);
    EXPECT_EQ(row.times.value().samples, 10U);
    EXPECT_EQ(row.launches, row.strategy == "fat" ? 1U : 3U);
    EXPECT_TRUE(row.sm && row.trace_overhead_pct);
  }
  const Row& cold_serial = measurements[2].row;
  const Row& cold_fat = measurements[3].row;
  EXPECT_EQ(cold_fat.cache, Cache::cold);
  EXPECT_EQ(cold_fat.speedup,
            cold_serial.times.value().gpu_us.median / cold_fat.times.value().gpu_us.median);
}

TEST_F(ComparisonGpu, AWrongStrategyGetsNoTimeAndTheOthersStillDo) {
  const Range from = builder.triad(64);
  const Range to = builder.input("copy", 64);
  const auto source = std::make_shared<float*>();
  builder.mix.tasks[0].work = [source](void* on, std::span<float* const> operands) {
    *source = operands[2];
    cudaMemsetAsync(operands[2], 0, 256, static_cast<cudaStream_t>(on));
  };
  builder.mix.tasks[0].operands.back().reference = nullptr;
  const LibraryCall copy = [source, from](void* on, std::span<float* const> operands) {
    cudaMemcpyAsync(operands[0], *source, from.size * sizeof(float), cudaMemcpyDefault,
                    static_cast<cudaStream_t>(on));
  };
  builder.mix.tasks.push_back({"copy", copy, {{to, Access::write}}});

  const Strategy lazy{"lazy", [](const Problem& problem) {
                        // It passes the check, but misses an edge that the mix hides.
                        // One wrong candidate is enough.
                        return std::vector{plan_serial(problem).front(),
                                           Plan{"backwards", {{.tasks = {1}}, {.tasks = {0}}}}};
                      }};
  const std::vector<Measurement> measurements = run({lazy, {"in_order", plan_serial}});
  const Row& wrong = measurements.at(0).row;
  EXPECT_EQ(wrong.status, Status::wrong);
  EXPECT_THAT(wrong.note, testing::MatchesRegex("task copy: copy.0. is nan.*plan: backwards.*"));
  EXPECT_FALSE(wrong.times || wrong.sm || wrong.speedup);
  EXPECT_EQ(measurements.at(1).row.status, Status::ok);
  EXPECT_FALSE(measurements.at(1).row.speedup) << "serial did not run";
}

TEST_F(ComparisonGpu, AKernelThatMissesItsReferenceMakesEveryRowWrong) {
  builder.triad(100);
  builder.mix.tasks[0].operands.back().reference = [](const ReadOperand&, std::size_t) {
    return Expected{1234, 0};
  };
  for (const Measurement& measurement : run()) {
    EXPECT_EQ(measurement.row.status, Status::wrong);
    EXPECT_THAT(measurement.row.note, HasSubstr("the CPU reference gives 1234"));
    EXPECT_FALSE(measurement.row.times);
  }
}

TEST_F(ComparisonGpu, AutoExplainsItsWinnerAndReportsFreshSamples) {
  bench::add_swarm(builder, 12);
  const Measurement measurement = run(strategies_named({"auto"})).at(0);
  ASSERT_EQ(measurement.row.status, Status::ok) << measurement.row.note;
  EXPECT_EQ(measurement.row.times.value().samples, 5U) << "none of the race's";
  EXPECT_EQ(measurement.row.explanation, measurement.plan.value().explanation);
  EXPECT_FALSE(measurement.row.explanation.empty());
  EXPECT_EQ(measurement.candidates.at(0).summary, "serial: 1 stream");
  EXPECT_GE(measurement.candidates.at(0).samples, 2U);
}

TEST_F(ComparisonGpu, PartitionsReportWhatWasGrantedAndAreSkippedWithoutGreenContexts) {
  if (device.sm_groups < 2) GTEST_SKIP() << "this driver has no green contexts";
  builder.bias_add(1 << 22);
  builder.triad(1 << 22);
  settings.planner.partitions = {{{"triad"}, 1}};
  const std::string group = std::to_string(device.sms_per_group);
  const std::string rest = std::to_string(device.sm_count - device.sms_per_group);
  EXPECT_THAT(run(strategies_named({"partitioned"})).at(0).row.plan,
              testing::MatchesRegex("1 . " + rest + " SMs asked for, " + group + " . " + rest +
                                    " granted, " + group + " . [0-9]+ used and disjoint"));
  device.sm_groups = 0;
  const Row skipped = run(strategies_named({"partitioned"})).at(0).row;
  EXPECT_EQ(skipped.status, Status::skipped);
  EXPECT_EQ(skipped.note, "this driver has no green contexts");
}

TEST_F(ComparisonGpu, AMixTooBigForTheGpuSaysHowMuchItNeeds) {
  builder.triad(1);
  builder.input("huge", std::size_t{1} << 38);
  const Row row = run().at(0).row;
  EXPECT_EQ(row.status, Status::skipped);
  EXPECT_THAT(row.note, HasSubstr("it needs 1024.00 GiB"));
}

class ComparisonKnownAnswerGpu : public ComparisonGpu {};

TEST_F(ComparisonKnownAnswerGpu, TheTunerKeepsTheFasterCandidate) {
  for (int i = 0; i < 4; ++i) builder.spin(1, std::chrono::microseconds(200));
  const Row row = run({{"graph", plan_graph}}).at(0).row;
  EXPECT_EQ(row.plan, "4 branches");
  EXPECT_LT(row.times.value().gpu_us.median, 400);
}

TEST_F(ComparisonKnownAnswerGpu, FiveThousandTasksDoNotHangAndTheRowSaysHowItWasTimed) {
  for (int i = 0; i < 5000; ++i) builder.triad(8);
  settings.planner.max_streams = 8;
  const std::vector<Measurement> measurements =
      run(strategies_named({"serial", "streams", "graph", "persistent", "auto", "fat"}));
  for (const Measurement& measurement : measurements) {
    ASSERT_EQ(measurement.row.status, Status::ok) << measurement.row.note;
  }
  EXPECT_FALSE(measurements.front().row.times.value().gated) << "a launch queue is shorter";
  EXPECT_TRUE(measurements.back().row.times.value().gated);
  EXPECT_EQ(measurements.back().row.note, "the speedup is over an ungated time");
}

TEST_F(ComparisonGpu, OnlyThePlansWithSeveralStreamsRunInTheMixsOwnContext) {
  const auto current = [] {
    CUcontext context = nullptr;
    FATKERNEL_DRIVER_CALL(cuCtxGetCurrent, &context);
    return context;
  };
  std::set<CUcontext> seen;
  builder.triad(64);
  builder.triad(64);
  builder.mix.tasks.push_back(
      {"note", LibraryCall([&](void*, std::span<float* const>) { seen.insert(current()); })});
  settings.set_ups = 2;
  settings.contexts = std::make_shared<ContextPool>();
  settings.traced = false;
  const auto timed_in = [&](const char* strategy) {
    std::set<CUcontext> contexts;
    const auto time = [&](Round& round) {
      seen.clear();
      round.measure();
      contexts = seen;
    };
    const Row row = compare("mix", builder.mix, strategies_named({strategy}), bench::builtin_code(),
                            device, settings, time)
                        .at(0)
                        .row;
    EXPECT_EQ(row.status, Status::ok) << row.note;
    return contexts;
  };
  EXPECT_THAT(timed_in("serial"),
              testing::AllOf(testing::SizeIs(2), testing::Not(testing::Contains(current()))));
  EXPECT_THAT(timed_in("streams"), testing::ElementsAre(current()));
}

}  // namespace
}  // namespace fatkernel::test
