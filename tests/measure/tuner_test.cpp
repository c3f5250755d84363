#include "harness/measure/tuner.hpp"

#include <gmock/gmock.h>

#include "harness/measure/frames.hpp"

namespace fatkernel {
namespace {

using Source = std::function<Sample()>;

/// Gives these GPU times in turn, for ever.
Source cycling(const std::vector<double>& gpu_us, double wall_us = 100) {
  return [=, next = std::size_t{0}]() mutable {
    return Sample{gpu_us[next++ % gpu_us.size()], wall_us};
  };
}

TEST(Race, DropsTheSlowEarlyAndGoesByTheObjective) {
  const std::vector candidates = {cycling({900}), cycling({10.4}, 20), cycling({10}, 30)};
  const Race result = race(candidates, Objective::gpu, 10);
  EXPECT_EQ(result.winner, 2U);
  EXPECT_EQ(result.times_us[0].size(), 2U);
  EXPECT_GE(result.times_us[1].size(), 5U);
  EXPECT_EQ(race(candidates, Objective::wall, 10).winner, 1U);
}

TEST(Race, OneOutlierDoesNotDropTheBestAndAnUnsteadyPlanLoses) {
  std::vector<double> disturbed_once(50, 50);
  disturbed_once[0] = 5000;
  EXPECT_EQ(race(std::vector{cycling({55}), cycling(disturbed_once)}, Objective::gpu, 10).winner,
            1U);
  EXPECT_EQ(race(std::vector{cycling({50, 96}), cycling({55})}, Objective::gpu, 10).winner, 1U);
}

TEST(Race, WithNoTimeStillTakesFiveRoundsAndOneCandidateNeedsNone) {
  const std::vector tied = {cycling({10, 12}), cycling({12, 10})};
  EXPECT_EQ(race(tied, Objective::gpu, 0).times_us[0].size(), 5U);
  EXPECT_TRUE(race(std::span(tied).first(1), Objective::gpu, 10).times_us[0].empty());
}

TEST(LocalSearch, KeepsWhatHelpsAlsoOnASecondPassAndStopsWhenOutOfTime) {
  const auto start = [](const Plan& plan) {
    const Step& step = plan.steps[0];  // A priority helps only once there is a prefetch.
    const double priority_us = step.prefetch ? -5 : 5;
    const double gpu_us = 100.0 - (step.prefetch ? 5 : 0) + (step.urgent ? priority_us : 0) -
                          (step.lane == 1 ? 0.3 : 0);
    return Source([gpu_us] { return Sample{gpu_us}; });
  };
  const std::vector<Mutation> mutations = {[](Plan& plan) { plan.steps[0].urgent = true; },
                                           [](Plan& plan) { plan.steps[0].prefetch = true; }};
  const std::vector<Mutation> negligible = {[](Plan& plan) { plan.steps[0].lane = 1; }};
  const Plan plain{"", {{.tasks = {0}}}};
  const Entrant first{plain, start(plain)};
  const auto polished = [&](const std::vector<Mutation>& offered, double seconds) {
    return local_search(first, offered, start, Objective::gpu, seconds).plan;
  };
  EXPECT_EQ(polished(mutations, 10).steps[0],
            (Step{.tasks = {0}, .urgent = true, .prefetch = true}));
  EXPECT_EQ(polished(mutations, 0), plain);
  EXPECT_EQ(polished(negligible, 10), plain);
}

TEST(Frames, EverySourceRunsTheCountAndOnlyALaterFrameIsAMiss) {
  const std::vector<std::function<double()>> sources = {[] { return 1.0; }, [] { return 2.0; }};
  EXPECT_THAT(run_frames(sources, 601),
              testing::ElementsAre(std::vector(601, 1.0), std::vector(601, 2.0)));
  std::vector<double> latencies_us(101);
  for (std::size_t i = 0; i < latencies_us.size(); ++i) latencies_us[i] = 100.0 - i;
  const std::map<std::string, double> expected = {{"frames", 101},     {"p50_us", 50},
                                                  {"p99_us", 99},      {"worst_us", 100},
                                                  {"deadline_us", 97}, {"misses", 3}};
  EXPECT_EQ(frame_figures(latencies_us, 97), expected);
}

}  // namespace
}  // namespace fatkernel
