#include <array>
#include <vector>

#include <gmock/gmock.h>

#include "harness/model/footprint.hpp"

namespace fatkernel::test {
namespace {

TEST(Spans, JoinWhereTheyTouchOrOverlap) {
  ByteSpans spans = {{20, 24}, {-4, 0}, {0, 8}, {2, 4}, {9, 12}};
  join_spans(spans);
  EXPECT_EQ(spans, (ByteSpans{{-4, 8}, {9, 12}, {20, 24}}));
}

TEST(Spans, BecomeFewerByTheirNarrowestGaps) {
  const ByteSpans spans = {{0, 4}, {5, 8}, {100, 104}, {110, 112}};
  EXPECT_EQ(with_fewer_spans(spans, 4), spans);
  EXPECT_EQ(with_fewer_spans(spans, 3), (ByteSpans{{0, 8}, {100, 104}, {110, 112}}));
  EXPECT_EQ(with_fewer_spans(spans, 2), (ByteSpans{{0, 8}, {100, 112}}));
  EXPECT_EQ(with_fewer_spans(spans, 1), (ByteSpans{{0, 112}}));
}

TEST(Spans, ThatInterleaveDoNotOverlap) {
  const ByteSpans rows = {{0, 4}, {8, 12}, {16, 20}};
  for (const std::int64_t shift : {-20, -4, 4, 12, 20})
    EXPECT_FALSE(spans_overlap(rows, rows, shift)) << shift;
  for (const std::int64_t shift : {-19, -3, 0, 5, 19})
    EXPECT_TRUE(spans_overlap(rows, rows, shift)) << shift;
  EXPECT_FALSE(spans_overlap(rows, {}, 0));
}

TEST(Patterns, VisitEachBlockOfTheirBox) {
  const Footprint::Pattern pattern{.first = {1, 2, 1}, .count = {2, 1, 2}, .strides = {4, 0, -100}};
  std::vector<std::pair<std::size_t, std::int64_t>> visits;
  for_each_block(pattern, {4, 3, 3},
                 [&](std::size_t block, std::int64_t shift) { visits.emplace_back(block, shift); });
  EXPECT_EQ(visits, (decltype(visits){{21, 0}, {22, 4}, {33, -100}, {34, -96}}));
}

TEST(Patterns, SumUpByPointerAndDirection) {
  const std::vector<Footprint::Use> uses = sum_up(std::vector<Footprint::Pattern>{
      {.writes = true, .count = {2, 2, 1}, .strides = {4, -100}, .spans = {{0, 4}}},
      {.writes = true, .is_sure = false, .count = {1, 1, 1}, .spans = {{8, 16}}},
      {.pointer = 1, .is_sure = false, .count = {1, 1, 1}, .spans = {{0, 4}}}});
  ASSERT_EQ(uses.size(), 2U);
  EXPECT_EQ(uses[0].spans, (ByteSpans{{-100, -92}, {0, 16}}));
  EXPECT_EQ(uses[0].sure, (ByteSpan{-100, 8}));
  EXPECT_TRUE(uses[1].pointer == 1 && !uses[1].writes && !uses[1].sure);
}

TEST(Patterns, WithTooManySpansSumUpToFewerThatCoverThem) {
  const Footprint::Pattern pattern{.count = {1'000'000, 1, 1}, .strides = {8}, .spans = {{0, 4}}};
  EXPECT_EQ(sum_up(std::array{pattern}).at(0).spans, (ByteSpans{{0, 7'999'996}}));
}

}  // namespace
}  // namespace fatkernel::test
