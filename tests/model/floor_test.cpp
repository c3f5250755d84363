#include "harness/model/floor.hpp"

#include <gtest/gtest.h>

#include "bench/mix_builder.hpp"

namespace fatkernel {
namespace {

class Floor : public testing::Test {
 protected:
  [[nodiscard]] std::optional<double> floor(Cache cache = Cache::warm) const {
    return floor_us(builder.mix, find_dependencies(builder.mix), device, cache);
  }

  bench::MixBuilder builder;
  /// A million bytes, or ten million operations, a microsecond.
  DeviceSpec device{.name = "",
                    .sm_count = 100,
                    .l2_bytes = 20'000'000,
                    .clock_ghz = 1,
                    .peak_tflop_per_s = 10,
                    .peak_tb_per_s = 1,
                    .launch_us = 3};
};

TEST_F(Floor, CountsSharedBytesOnceAndLessWhatL2MayHold) {
  const Range in = builder.input("in", 5'000'000);
  builder.triad(in);
  builder.triad(in);
  EXPECT_DOUBLE_EQ(floor().value(), 3 + (60 - 20) + (40 - 20));
  device.l2_bytes = 90'000'000;
  EXPECT_DOUBLE_EQ(floor(Cache::cold).value(), 3 + 60) << "cold inputs must all be read";
}

TEST_F(Floor, CountsOnlyTheBytesThatATaskDeclares) {
  builder.triad(10'000'000);
  builder.mix.tasks[0].demand.value().bytes = 90e6;
  EXPECT_DOUBLE_EQ(floor().value(), 3 + 90 - 20 - 20);
}

TEST_F(Floor, AddsUpArithmeticAndGivesATaskNoMoreSmsThanBlocks) {
  builder.sgemm(bench::Tile::small, 1000);
  builder.sgemm(bench::Tile::small, 1000);
  EXPECT_DOUBLE_EQ(floor().value(), 3 + 400);
  builder = {};
  builder.sgemm(bench::Tile::large, 250);  // Four blocks.
  EXPECT_DOUBLE_EQ(floor().value(), 3 + (3.125 * 25));
}

TEST_F(Floor, FollowsTheCriticalPath) {
  builder.triad(builder.triad(builder.triad(1)));
  builder.triad(1);
  EXPECT_DOUBLE_EQ(floor().value(), 3 + (3 * 0.2));
}

TEST_F(Floor, IsEmptyUnlessEveryTaskDeclaresItsDemand) {
  builder.triad(100);
  builder.spin(1, std::chrono::microseconds(5));
  EXPECT_FALSE(floor());
}

}  // namespace
}  // namespace fatkernel
