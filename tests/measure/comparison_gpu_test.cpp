#include <gmock/gmock.h>

#include "bench/experiment.hpp"
#include "harness/measure/comparison.hpp"
#include "tests/support/gpu_test.hpp"

namespace fatkernel::test {
namespace {

using testing::HasSubstr;

class ComparisonGpu : public GpuTest {
 protected:
  std::vector<Measurement> run(const std::vector<Strategy>& chosen = strategies()) {
    return compare("mix", builder.mix, chosen, bench::builtin_fuser(), device, settings);
  }

  bench::MixBuilder builder;
  Settings settings{.stopping = {.max_seconds = 0}};  // Five samples each.
};

TEST_F(ComparisonGpu, GivesARowPerCacheAndStrategyWithPooledRepetitions) {
  bench::add_swarm(builder, 3);
  settings.caches = {Cache::warm, Cache::cold};
  settings.repetitions = 2;
  const std::vector<Measurement> measurements = run({strategies().front(), strategies().back()});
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
  bench::add_swarm(builder, 3);
  const Strategy lazy{"lazy", [](const Problem& problem) {
                        // One wrong candidate is enough.
                        std::vector<Plan> plans(2, plan_fat(problem).front());
                        plans.back().steps.front().tasks.pop_back();
                        return plans;
                      }};
  const std::vector<Measurement> measurements = run({lazy, strategies().back()});
  const Row& wrong = measurements.at(0).row;
  EXPECT_EQ(wrong.status, Status::wrong);
  EXPECT_THAT(wrong.note, HasSubstr("task sgemm[2]: sgemm[2].c[0] is nan"));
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
  settings.max_streams = 8;
  const std::vector<Measurement> measurements = run();
  for (const Measurement& measurement : measurements) {
    ASSERT_EQ(measurement.row.status, Status::ok) << measurement.row.note;
  }
  EXPECT_FALSE(measurements.front().row.times.value().gated) << "a launch queue is shorter";
  EXPECT_TRUE(measurements.back().row.times.value().gated);
  EXPECT_EQ(measurements.back().row.note, "the speedup is over an ungated time");
}

}  // namespace
}  // namespace fatkernel::test
