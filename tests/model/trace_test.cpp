#include "harness/model/trace.hpp"

#include <gmock/gmock.h>

#include "bench/mix_builder.hpp"
#include "harness/measure/tracer.hpp"
#include "harness/model/errors.hpp"
#include "tests/support/throws.hpp"

namespace fatkernel::test {
namespace {

using testing::ElementsAre;

Trace trace_of(std::size_t sm_count, std::vector<Interval> blocks) {
  return {sm_count, {"a", "b"}, {{"task", std::move(blocks)}}};
}

TEST(Trace, OneBlockLeavesAllOtherSmsIdle) {
  const SmMetrics metrics = sm_metrics(trace_of(132, {{0, 7, 0, 5000}})).value();
  EXPECT_DOUBLE_EQ(metrics.idle_pct, 100.0 * 131 / 132);
  EXPECT_DOUBLE_EQ(metrics.imbalance_pct, 100.0 * 131 / 132);
  EXPECT_DOUBLE_EQ(metrics.tail_us, 0);
}

TEST(Trace, BusyTimeIsAUnionAcrossKernelsAndSmIdsMayHaveGaps) {
  // SM 0 is busy for 3 us of overlapping blocks, SM 9 for 1 + 4 us, SM 200 for 2 us, one for none.
  const Trace trace = trace_of(4, {{0, 0, 0, 2000},
                                   {1, 0, 1000, 3000},
                                   {0, 0, 500, 600},
                                   {0, 9, 6000, 10000},
                                   {0, 9, 0, 1000},
                                   {1, 200, 2000, 4000}});
  const SmMetrics metrics = sm_metrics(trace).value();
  EXPECT_DOUBLE_EQ(metrics.idle_pct, 75);
  EXPECT_DOUBLE_EQ(metrics.imbalance_pct, 50);
  EXPECT_DOUBLE_EQ(metrics.tail_us, 6);
}

TEST(Trace, BlocksTooShortForTheClockGiveNoMetrics) {
  EXPECT_FALSE(sm_metrics(trace_of(4, {{0, 0, 0, 0}})));
  EXPECT_FALSE(sm_metrics({}));
}

TEST(Trace, MergingKeepsKernelsAndSmsApart) {
  const Trace trace =
      trace_of(2, {{0, 0, 10, 20}, {0, 0, 0, 10}, {0, 0, 21, 30}, {1, 0, 5, 8}, {0, 1, 0, 9}});
  EXPECT_THAT(merge_blocks(trace), ElementsAre(Interval{0, 0, 0, 20}, Interval{0, 0, 21, 30},
                                               Interval{0, 1, 0, 9}, Interval{1, 0, 5, 8}));
}

TEST(Trace, RecordsAreAssignedToTasksAndCountFromTheFirstStart) {
  bench::MixBuilder builder;
  builder.bias_add(2048);
  builder.mix.tasks.push_back({"library", LibraryCall()});
  builder.triad(1);
  std::vector<BlockRecord> records = {{35, 3, 1216}, {32, 4, 1344}, {48, 3, 1600}};
  const Trace trace = read_records(builder.mix, records, 8);
  EXPECT_THAT(trace.kernels, ElementsAre("bias_add", "triad"));
  ASSERT_EQ(trace.tasks.size(), 2U);
  EXPECT_THAT(trace.tasks[0].blocks, ElementsAre(Interval{0, 3, 96, 192}, Interval{0, 4, 0, 320}));
  EXPECT_THAT(trace.tasks[1].blocks, ElementsAre(Interval{1, 3, 512, 576}));
  EXPECT_EQ((BlockRecord{51, 3, 1600}).start_ns(), 1600U);
  EXPECT_EQ((BlockRecord{0xffffffff, 3, (1ULL << 37) + 32}).start_ns(), (1ULL << 37) - 32);
  records[1] = {};
  EXPECT_THAT([&] { read_records(builder.mix, records, 8); },
              throws<WrongResultError>("bias_add[0]: block 1 left no trace record"));
}

TEST(Trace, TheTurnsOfACoarsenedBlockShareItsRecord) {
  bench::MixBuilder builder;
  builder.bias_add(5 * 1024);
  builder.bias_add(2 * 1024);
  std::vector<BlockRecord> records = {{10, 3, 0},  {},           {0, 0, 608}, {11, 4, 0},
                                      {0, 0, 480}, {12, 5, 448}, {10, 6, 640}};
  share_out_turns(builder.mix, {"", {{.tasks = {0, 1}, .coarsening = 3}}}, records);
  const Trace trace = read_records(builder.mix, records, 8);
  EXPECT_THAT(trace.tasks.at(0).blocks,
              ElementsAre(Interval{0, 3, 0, 96}, Interval{0, 3, 96, 192}, Interval{0, 3, 192, 288},
                          Interval{0, 4, 32, 96}, Interval{0, 4, 96, 160}));
  EXPECT_THAT(trace.tasks.at(1).blocks,
              ElementsAre(Interval{0, 5, 64, 128}, Interval{0, 6, 0, 320}));
}

}  // namespace
}  // namespace fatkernel::test
