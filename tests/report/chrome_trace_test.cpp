#include "harness/report/chrome_trace.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <random>
#include <set>

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "tests/support/rows.hpp"

namespace fatkernel::test {
namespace {

using Json = nlohmann::json;
using testing::ElementsAre;

struct Viewed {
  std::vector<std::string> processes;
  std::vector<std::string> tracks;
  std::vector<Json> slices;  // Each also has its "track", "start_ns" and "end_ns".
};

/// Reads the traces as a viewer would, and checks the format's rules.
Viewed view(const std::vector<StoredTrace>& traces, const Row& row = timed_row("a", "fat", 10)) {
  ChromeTrace chrome({});
  for (const StoredTrace& trace : traces) chrome.add(row, trace);
  const Json json = Json::parse(std::move(chrome).finish());
  Viewed viewed;
  std::map<int, std::string> track_names;
  std::map<int, std::int64_t> track_ends_ns;
  std::set<int> ids;
  for (Json event : json.at("traceEvents")) {
    const int id = event.at("tid");
    if (event.at("ph") == "X") {
      const std::int64_t start_ns = std::llround(1000 * event.at("ts").get<double>());
      EXPECT_GE(start_ns, track_ends_ns[id]) << "slices overlap on a track";
      event["start_ns"] = start_ns;
      event["end_ns"] = track_ends_ns[id] =
          start_ns + std::llround(1000 * event.at("dur").get<double>());
      event["track"] = track_names.at(id);
      viewed.slices.push_back(event);
    } else if (event.at("name") == "process_name") {
      EXPECT_TRUE(ids.insert(event.at("pid").get<int>()).second);
      viewed.processes.push_back(event.at("args").at("name"));
    } else if (event.at("name") == "thread_name") {
      EXPECT_TRUE(ids.insert(id).second);
      viewed.tracks.push_back(track_names[id] = event.at("args").at("name"));
    }
  }
  return viewed;
}

StoredTrace with_blocks(const Trace& trace) { return {trace, merge_blocks(trace)}; }

TEST(ChromeTrace, AnSmGetsATrackForEachBlockThatItRunsAtOnce) {
  const Trace trace{
      3,
      {"k", "l"},
      {{"t", {{0, 2, 0, 10}, {0, 2, 10, 1007}}}, {"u", {{1, 2, 5, 20}, {1, 0, 1, 2}}}}};
  const Viewed viewed = view({with_blocks(trace)});
  EXPECT_THAT(viewed.processes, ElementsAre("a/fat (blocks)"));
  EXPECT_THAT(viewed.tracks, ElementsAre("SM 0", "SM 1", "SM 2 #1", "SM 2 #2"));
  ASSERT_EQ(viewed.slices.size(), 4U);
  EXPECT_EQ(viewed.slices.back(), Json::parse(R"({
    "ph": "X", "pid": 1, "tid": 4, "ts": 0.010, "dur": 0.997, "cat": "block", "name": "k",
    "args": {"task": "t", "block": 1}, "track": "SM 2 #1", "start_ns": 10, "end_ns": 1007})"));
}

TEST(ChromeTrace, EveryBlockKeepsItsSmAndItsNanoseconds) {
  std::mt19937 random(3);
  Trace trace{12, {"k"}, {{"t", std::vector<Interval>(1000)}}};
  for (Interval& block : trace.tasks[0].blocks) {
    const std::uint64_t start_ns = 9'000'000'001 + (random() % 200);
    block = {0, random() % 12, start_ns, start_ns + (random() % 20)};
  }
  const Viewed viewed = view({with_blocks(trace)});
  std::vector<Interval> blocks(1000);
  for (const Json& slice : viewed.slices) {
    blocks.at(slice.at("args").at("block")) = {
        0, std::stoul(slice.at("track").get<std::string>().substr(3)), slice.at("start_ns"),
        slice.at("end_ns")};
  }
  EXPECT_EQ(blocks, trace.tasks[0].blocks);
  EXPECT_TRUE(std::ranges::is_sorted(viewed.tracks));
}

TEST(ChromeTrace, MergedStretchesAndModelledStartsAreLabelled) {
  const StoredTrace merged{{2, {"k"}, {}}, {{0, 5, 30, 40}}};
  StoredTrace with_steps = merged;
  with_steps.trace.timeline = {{"up", 4, Activity::upload, 2, 10, 20, 30},
                               {"t", 1, Activity::kernel, 0, 30, 30, 40}};
  const Viewed viewed = view({with_steps, merged});
  EXPECT_THAT(viewed.processes,
              ElementsAre("a/fat (steps and merged stretches)", "a/fat (merged stretches)"));
  EXPECT_THAT(viewed.tracks, ElementsAre("Launches", "Uploads (modelled starts)", "SM 5", "SM 5"));
  EXPECT_EQ(viewed.slices.at(0).at("args").at("start"), "measured");
  EXPECT_EQ(viewed.slices.at(1).at("args").at("start"), "modelled");
  EXPECT_EQ(viewed.slices.at(1).at("start_ns"), 20);
  EXPECT_EQ(viewed.slices.at(2).at("cat"), "merged");
}

TEST(ChromeTrace, NamesStayText) {
  const std::string name = "=scale<float>, \"},{</script>\\ größe\n\xff";
  const std::string shown = "=scale<float>, \"},{</script>\\ größe\\x0a\\xff";
  Trace trace{1, {name}, {{name, {{0, 0, 0, 1}}}}};
  trace.timeline = {{.name = name}};
  const Viewed viewed = view({with_blocks(trace)}, timed_row(name, "fat", 1));
  EXPECT_THAT(viewed.processes, ElementsAre(shown + "/fat (steps and blocks)"));
  EXPECT_EQ(viewed.slices.at(0).at("name"), shown);
  EXPECT_EQ(viewed.slices.at(1).at("name"), shown);
  EXPECT_EQ(viewed.slices.at(1).at("args").at("task"), shown);
}

}  // namespace
}  // namespace fatkernel::test
