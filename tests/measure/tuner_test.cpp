#include "harness/measure/tuner.hpp"

#include <gmock/gmock.h>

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
  const auto searched = [&](const std::vector<Mutation>& offered, double seconds) {
    return local_search(first, offered, start, Objective::gpu, seconds).plan;
  };
  EXPECT_EQ(searched(mutations, 10).steps[0],
            (Step{.tasks = {0}, .urgent = true, .prefetch = true}));
  EXPECT_DOUBLE_EQ(local_search(first, mutations, start, Objective::gpu, 10).speedup, 100.0 / 90);
  EXPECT_EQ(searched(mutations, 0), plain);
  EXPECT_EQ(searched(negligible, 10), plain);
}

TEST(Tuner, TheRunOffIsOfAtMostThreeThatCameClose) {
  EXPECT_EQ(closest_candidates({1, {{12}, {10}, {10.9}, {}}}), (std::vector<std::size_t>{1, 2}));
  EXPECT_EQ(closest_candidates({3, {{10.3}, {10.2}, {10.1}, {10}}}),
            (std::vector<std::size_t>{3, 2, 1}));
}

}  // namespace
}  // namespace fatkernel
