#include "harness/measure/sampling.hpp"

#include <algorithm>
#include <cmath>

#include <gmock/gmock.h>

namespace fatkernel {
namespace {

Samples steady(std::size_t count) { return Samples(count, {.gpu_us = 100}); }

Samples noisy(std::size_t count) {
  Samples samples(count);
  for (std::size_t i = 0; i < count; ++i) samples[i].gpu_us = 100 + static_cast<double>(i % 31);
  return samples;
}

TEST(StoppingRule, StopsWhenASeriesIsQuiet) {
  const StoppingRule rule;
  EXPECT_FALSE(rule.done(steady(30), 0));
  EXPECT_TRUE(rule.done(steady(31), 0));
  EXPECT_FALSE(rule.done(noisy(31), 0));
  EXPECT_TRUE(rule.done(noisy(3100), 0));
}

TEST(StoppingRule, TheWallTimeCapOverridesNoiseButLeavesFiveSamples) {
  const StoppingRule rule{.max_seconds = 2};
  EXPECT_FALSE(rule.done(noisy(10), 1.9));
  EXPECT_TRUE(rule.done(noisy(5), 2));
  EXPECT_FALSE(rule.done(noisy(4), 100));
}

TEST(StoppingRule, ASeriesThatTurnsUngatedStartsItsCountAgain) {
  Samples series = steady(40);
  series.back().gated = false;
  EXPECT_FALSE(StoppingRule().done(series, 0));
  EXPECT_FALSE(StoppingRule().done(series, 100));
}

TEST(Sampling, DriftAndPositionFavourNoSource) {
  // Three equal sources, on a GPU that slows by half and makes the first run of each round slower.
  int calls = 0;
  const std::function<Sample()> source = [&] {
    const double gpu_us = 100 + (calls / 18.0) + (calls % 3 == 0 ? 10 : 0);
    ++calls;
    return Sample{.gpu_us = gpu_us};
  };
  const std::vector<Samples> series = sample_in_turns(
      std::vector(3, source), {.min_rounds = 300, .noise_share = 1, .max_seconds = 100});
  for (const Samples& samples : series) {
    EXPECT_EQ(samples.size(), 300U);
    EXPECT_NEAR(summarize(samples).gpu_us.median, 128.3, 2);
  }
}

TEST(Sampling, GatedAndUngatedSamplesAreNeverPooled) {
  const Times times = summarize(Samples{
      {1, 2, 3, true}, {1, 2, 3, true}, {1, 2, 3, true}, {50, 60, 8, false}, {52, 62, 10, false}});
  EXPECT_FALSE(times.gated);
  EXPECT_EQ(times.samples, 2U);
  EXPECT_EQ(times.gpu_us.median, 51);
  EXPECT_EQ(times.wall_us, 61);
  EXPECT_EQ(times.submit_us, 9);
}

/// Every `period`-th run is slow, by both clocks but not in the same samples.
Samples two_modes(std::size_t period) {
  Samples samples(40);
  for (std::size_t i = 0; i < samples.size(); ++i) {
    samples[i].gpu_us = i % period == 0 ? 96 : 54;
    samples[i].wall_us = i % period == 1 ? 102 : 60;
  }
  return samples;
}

TEST(Sampling, TheSlowerOfTwoModesIsReportedUnlessItIsRare) {
  const Times often = summarize(two_modes(2));
  EXPECT_EQ(std::pair(often.gpu_us.median, often.wall_us), std::pair(96.0, 102.0));
  EXPECT_EQ(often.other_mode.value().gpu_us, 54);
  EXPECT_EQ(often.other_mode.value().share_pct, 50);
  EXPECT_FALSE(is_slowed_by_gate(often));

  const Times rare = summarize(two_modes(5));
  EXPECT_EQ(std::pair(rare.gpu_us.median, rare.wall_us), std::pair(54.0, 60.0));
  EXPECT_EQ(rare.other_mode.value().gpu_us, 96);
  EXPECT_NEAR(rare.other_mode.value().share_pct, 20, 1e-9);
  EXPECT_THAT(in_reported_mode(two_modes(5), rare),
              AllOf(testing::SizeIs(32), Each(testing::Field(&Sample::gpu_us, 54))));
}

TEST(Sampling, AnOutlierOrAWideSpreadIsNoSecondMode) {
  EXPECT_FALSE(summarize(two_modes(20)).other_mode);
  EXPECT_FALSE(summarize(noisy(62)).other_mode);
}

TEST(Sampling, AModeThatOnlyGatedRunsHaveIsTheGates) {
  Samples samples = two_modes(2);
  for (Sample& sample : samples) sample.wall_us = 60;
  EXPECT_TRUE(is_slowed_by_gate(summarize(samples)));
}

TEST(Sampling, SetUpsCountAlikeAndTheirSpreadIsTheNoise) {
  Samples samples;
  for (std::size_t set_up = 0; set_up < 4; ++set_up) {
    samples.insert(samples.end(), set_up == 0 ? 30 : 10,
                   {.gpu_us = set_up < 2 ? 100.0 : 106.0, .set_up = set_up});
  }
  const Summary gpu_us = summarize(samples).gpu_us;
  EXPECT_EQ(gpu_us.median, 103);
  EXPECT_NEAR(gpu_us.noise, 3.182 * std::sqrt(3), 0.2);  // Student's t, with 3 degrees of freedom.
}

TEST(Sampling, ASourceGoesOnUntilItHasSampledEverySetUp) {
  std::size_t turn = 0;
  const std::vector<SampleSource> sources = {
      [] { return Sample{.gpu_us = 1}; },
      [&] { return Sample{.gpu_us = 1, .more_set_ups = ++turn < 12}; }};
  const std::vector<Samples> series = sample_in_turns(sources, {.max_seconds = 0});
  EXPECT_EQ(series[0].size(), 5U);
  EXPECT_EQ(series[1].size(), 12U);
}

TEST(Sampling, NoiseCoversWhatARerunChangesOnStreamsAndWithoutTheGate) {
  const auto noise_us = [](bool gated, std::size_t stream_launches) {
    Times times{.gated = gated, .gpu_us = {.median = 100, .noise = 0.5}, .submit_us = 90};
    allow_for_reruns(times, stream_launches);
    return times.gpu_us.noise;
  };
  EXPECT_EQ(noise_us(true, 0), 0.5);
  EXPECT_EQ(noise_us(true, 20), 3);
  EXPECT_EQ(noise_us(true, 500), 10);
  EXPECT_EQ(noise_us(false, 0), 10);
}

}  // namespace
}  // namespace fatkernel
