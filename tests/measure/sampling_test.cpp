#include "harness/measure/sampling.hpp"

#include <algorithm>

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

}  // namespace
}  // namespace fatkernel
