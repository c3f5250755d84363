#include "harness/report/html/timeline_data.hpp"

#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

namespace fatkernel {
namespace {

using Json = nlohmann::json;

/// Each of two SMs is busy for 30 ns of every 100, `count` times.
StoredTrace pulses(std::size_t count) {
  StoredTrace stored{{2, {"pulse"}, {}}, {}};
  for (std::size_t sm = 0; sm < 2; ++sm) {
    for (std::size_t i = 0; i < count; ++i)
      stored.stretches.push_back({0, sm, 100 * i, (100 * i) + 30});
  }
  return stored;
}

TEST(TimelineData, ASmallTraceIsExact) {
  const Json sms = Json::parse(format_timelines(1, [](auto) { return pulses(2); }).at(0))["sms"];
  EXPECT_EQ(sms["slice_ns"], 0);
  EXPECT_EQ(sms["tracks"][1], Json::parse(R"({"id":1,"busy_ns":60,"marks":[0,30,0,100,30,0]})"));
}

TEST(TimelineData, LargeTracesShareWhatSmallOnesLeaveAndKeepExactBusyTimes) {
  const auto read = [](std::size_t index) { return pulses(index == 1 ? 100 : 10'000); };
  const auto texts = format_timelines(3, read, {.bytes_in_all = 10'000});
  EXPECT_LE(texts[0].size() + texts[1].size() + texts[2].size(), 10'000);
  EXPECT_EQ(Json::parse(texts[1])["sms"]["slice_ns"], 0);
  const Json sms = Json::parse(texts[2])["sms"];
  EXPECT_GT(sms["slice_ns"], 100);
  EXPECT_EQ(sms["count"], 20'000);
  EXPECT_EQ(sms["tracks"][0]["busy_ns"], 300'000);
  EXPECT_NEAR(sms["tracks"][0]["marks"][1].get<double>(), 30, 1);
}

TEST(TimelineData, ManyStepsAreSlicedToo) {
  StoredTrace stored;
  for (std::size_t i = 0; i < 1000; ++i) {
    stored.trace.timeline.push_back({"copy", 1, Activity::upload, 0, 10 * i, 10 * i, (10 * i) + 5});
  }
  const auto texts = format_timelines(1, [&](auto) { return stored; }, {.bytes_each = 2000});
  EXPECT_LE(texts[0].size(), 2000);
  const Json streams = Json::parse(texts[0])["streams"];
  EXPECT_GT(streams["slice_ns"], 0);
  EXPECT_EQ(streams["tracks"][0]["busy_ns"], 5000);
}

TEST(TimelineData, WhatCannotFitIsReadButLeftOut) {
  std::size_t reads = 0;
  const auto read = [&](std::size_t index) {
    ++reads;
    StoredTrace stored = pulses(1);
    if (index == 0) stored.trace.kernels[0].assign(2000, 'x');
    return stored;
  };
  const auto texts = format_timelines(3, read, {.traces = 2, .bytes_each = 1000});
  EXPECT_EQ(reads, 3);
  EXPECT_EQ(texts[0], "null");
  EXPECT_NE(texts[1], "null");
  EXPECT_EQ(texts[2], "null");
}

}  // namespace
}  // namespace fatkernel
