#include "bench/frames.hpp"

#include <gmock/gmock.h>

namespace fatkernel::bench {
namespace {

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
}  // namespace fatkernel::bench
