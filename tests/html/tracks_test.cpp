#include "harness/report/html/tracks.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace fatkernel {
namespace {

using ::testing::ElementsAre;

TEST(Tracks, AreInOrderOfIdAndThenOfStart) {
  const Interval late{0, 9, 50, 60};
  const Interval early{1, 9, 10, 20};
  const Interval other{1, 2, 70, 80};
  EXPECT_THAT(tracks_of({late, early, other}), ElementsAre(Track{other}, Track{early, late}));
}

TEST(Tracks, CountTimeThatKernelsShareOnce) {
  EXPECT_EQ(busy_ns({{0, 0, 0, 100}, {1, 0, 20, 30}, {2, 0, 90, 110}, {0, 0, 200, 205}}), 115);
}

TEST(Slices, SplitALongIntervalAndLeaveOutWhatIsIdle) {
  EXPECT_THAT(slices_of({{3, 0, 50, 220}, {3, 0, 499, 500}}, 100),
              ElementsAre(Slice{0, 50, 3}, Slice{1, 100, 3}, Slice{2, 20, 3}, Slice{4, 1, 3}));
}

TEST(Slices, KeepTheTwoKernelsWithTheMostTimeInAll) {
  const Track track = {{2, 0, 0, 20}, {0, 0, 0, 5}, {1, 0, 10, 40}, {3, 0, 40, 50}, {2, 0, 60, 80}};
  EXPECT_THAT(slices_of(track, 100), ElementsAre(Slice{0, 70, 2, 1}));
}

}  // namespace
}  // namespace fatkernel
