#include "bench/fixture.hpp"

#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include "bench/selection.hpp"
#include "tests/support/rows.hpp"

namespace fatkernel::bench {
namespace {

TEST(Fixture, ReportsEachRepetitionWithCountersAndAWrongRowWithoutATime) {
  Options options;
  options.settings.repetitions = 2;
  options.context = {"rig=left", "fan=on"};
  Measurement right{test::timed_row("trio", "serial", 11), {}, {}};
  for (const double gpu_us : {10, 12}) {
    right.repetitions.push_back(test::timed_row("", "", gpu_us).times.value());
  }
  const Measurement wrong{test::untimed_row("trio", "fat", Status::wrong, "x[1] is 2"), {}, {}};
  const Measure measure = [&](const Experiment&, const std::string& strategy,
                              Cache) -> const Measurement& {
    return strategy == "fat" ? wrong : right;
  };

  const auto experiments = select(all_experiments(), "^trio/(serial|fat)", {Cache::warm});
  const auto report = nlohmann::json::parse(run_benchmarks(experiments, options, measure));
  EXPECT_EQ(report.at("context").at("fan"), "on");
  const nlohmann::json& runs = report.at("benchmarks");
  EXPECT_EQ(runs.at(0).at("name"), "trio/serial/iterations:1/manual_time");
  EXPECT_NEAR(runs.at(0).at("real_time").get<double>(), 10, 1e-9);
  EXPECT_NEAR(runs.at(1).at("real_time").get<double>(), 12, 1e-9);
  EXPECT_EQ(runs.at(1).at("wall_us"), 19);
  EXPECT_EQ(runs.at(1).at("sm_idle_pct"), 40);
  EXPECT_EQ(runs.at(2).at("aggregate_name"), "mean");
  EXPECT_EQ(runs.back().at("error_message"), "wrong: x[1] is 2");
  EXPECT_FALSE(runs.back().contains("gpu_us"));
}

}  // namespace
}  // namespace fatkernel::bench
