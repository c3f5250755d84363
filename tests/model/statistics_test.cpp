#include "harness/model/statistics.hpp"

#include <cmath>
#include <numeric>
#include <random>

#include <gtest/gtest.h>

namespace fatkernel {
namespace {

TEST(Statistics, PercentilesInterpolate) {
  std::vector<double> samples(11);
  std::iota(samples.rbegin(), samples.rend(), 10);
  const Summary summary = summarize(samples);
  EXPECT_DOUBLE_EQ(summary.median, 15);
  EXPECT_DOUBLE_EQ(summary.p05, 10.5);
  EXPECT_DOUBLE_EQ(summary.p95, 19.5);
  EXPECT_DOUBLE_EQ(summarize({1, 2}).median, 1.5);
  EXPECT_DOUBLE_EQ(summarize({7}).noise, 0);
}

TEST(Statistics, NoiseCoversTheTrueMedianAboutNineteenTimesInTwenty) {
  std::mt19937 random(3);
  std::normal_distribution<double> time(100, 5);
  int covered = 0;
  for (int trial = 0; trial < 1000; ++trial) {
    std::vector<double> samples(101);
    for (double& sample : samples) sample = time(random);
    const Summary summary = summarize(samples);
    covered += std::abs(summary.median - 100) <= summary.noise ? 1 : 0;
  }
  EXPECT_NEAR(covered, 940, 35);
}

TEST(Statistics, OutliersDoNotMoveTheMedianOrItsNoise) {
  std::vector<double> samples(40, 10);
  samples[3] = samples[20] = 5000;
  EXPECT_EQ(summarize(samples).median, 10);
  EXPECT_EQ(summarize(samples).noise, 0);
}

TEST(Statistics, ATieIsWithinNoiseOrResolutionOrOnePercent) {
  const auto time = [](double median, double noise) { return Summary{median, 0, 0, noise}; };
  EXPECT_TRUE(is_tie(time(20, 1), time(22.9, 2)));
  EXPECT_FALSE(is_tie(time(20, 1), time(23.1, 2)));
  EXPECT_TRUE(is_tie(time(4, 0), time(4.4, 0)));
  EXPECT_FALSE(is_tie(time(4.6, 0), time(4, 0)));
  EXPECT_TRUE(is_tie(time(1000, 0), time(1009, 0)));
  EXPECT_FALSE(is_tie(time(1000, 0), time(1011, 0)));
}

}  // namespace
}  // namespace fatkernel
