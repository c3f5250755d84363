#include <gmock/gmock.h>

#include "bench/experiment.hpp"
#include "bench/selection.hpp"
#include "tests/support/gpu_test.hpp"

namespace fatkernel::test {
namespace {

class DiagnosisGpu : public GpuTest {
 protected:
  Row run(const bench::Experiment& experiment) {
    bench::MixBuilder builder;
    experiment.build(builder, device);
    return compare(experiment.mix, builder.mix, experiment.strategies, experiment.code(), device,
                   {})
        .at(0)
        .row;
  }

  Row run_long_fill() {
    bench::MixBuilder builder;
    builder.add(
        {"clear", Fill{}, {{builder.output("cleared", std::size_t{1} << 27), Access::write}}});
    builder.triad(4096);
    return compare("mix", builder.mix, strategies_named({"serial"}), bench::builtin_code(), device,
                   {})
        .at(0)
        .row;
  }
};

TEST_F(DiagnosisGpu, KnownAnswerEachCauseIsFoundAndItsRemedyRemovesIt) {
  if (device.compute_capability != 90) GTEST_SKIP() << "the mixes are sized for Hopper's SMs";
  for (const bench::Experiment& experiment :
       bench::select(bench::all_experiments(), "^study/diagnosis/", {Cache::warm})) {
    Row row = run(experiment);
    ASSERT_EQ(row.status, Status::ok) << row.mix << ": " << row.note;
    experiment.add_extras(row.times.value(), row);
    SCOPED_TRACE(row.mix + "/" + row.strategy + ": " + row.findings.at(0).evidence);
    if (row.strategy == "as_is") {
      EXPECT_EQ(row.limit, row.labels.at("expected"));
    } else {
      EXPECT_EQ(row.labels.at("removed"), "yes");
    }
  }
}

TEST_F(DiagnosisGpu, AFillIsSaidToLeaveNoTrace) {
  EXPECT_THAT(run_long_fill().note, testing::HasSubstr("a fill has no block trace"));
}

// The fill must take most of the run, which it need not on a shared GPU.
TEST_F(DiagnosisGpu, KnownAnswerALongFillLeavesTheCauseUnclear) {
  EXPECT_EQ(run_long_fill().limit, "unclear");
}

TEST_F(DiagnosisGpu, EveryStrategyOfAMixGetsFindings) {
  bench::MixBuilder builder;
  bench::add_swarm(builder, 6);
  const Settings settings{.planner = {.tune_seconds = 0}, .stopping = {.max_seconds = 0}};
  for (const Measurement& measurement :
       compare("mix", builder.mix, strategies(), bench::builtin_code(), device, settings)) {
    const Row& row = measurement.row;
    if (row.status == Status::skipped) continue;
    ASSERT_FALSE(row.findings.empty()) << row.strategy;
    EXPECT_EQ(row.limit, row.findings.front().cause);
  }
}

}  // namespace
}  // namespace fatkernel::test
