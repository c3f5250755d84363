#include "harness/report/stored_trace.hpp"

#include <filesystem>

#include "harness/model/errors.hpp"
#include "harness/report/trace_json.hpp"
#include "tests/support/replaced.hpp"
#include "tests/support/rows.hpp"
#include "tests/support/scratch_folder.hpp"
#include "tests/support/throws.hpp"

namespace fatkernel::test {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;

class ReadTrace : public testing::Test {
 protected:
  void store(std::vector<File> files) const {
    write_results(folder, {{}, {{"mixes", {row}}}}, std::move(files));
  }
  [[nodiscard]] std::optional<StoredTrace> read() const {
    const Results results = read_results(folder);
    return read_trace(folder, results, results.tables.at("mixes").front());
  }

  ScratchFolder scratch;
  fs::path folder = scratch.path();
  Row row = timed_row("a", "fat", 10);
  Trace trace{2,
              {"k", "l"},
              {{"t", {{0, 2, 0, 10}, {0, 2, 5, 20}, {0, 2, 50, 57}}}, {"u", {{1, 7, 4, 9}}}}};
  Timeline timeline = {{"up", 4, Activity::upload, 2, 10, 20, 30},
                       {"u", 1, Activity::kernel, 0, 104, 104, 109},
                       {"t", 1, Activity::kernel, 1, 100, 100, 157}};
};

TEST_F(ReadTrace, GivesStretchesAndOnlyTheBlocksThatWereStored) {
  store(trace_files(row, trace, true));
  EXPECT_EQ(format_raw_trace(row, read()->trace), format_raw_trace(row, trace));
  EXPECT_EQ(read()->stretches, merge_blocks(trace));
  store(trace_files(row, trace, false));  // The blocks stay in the folder, but are not this run's.
  EXPECT_TRUE(read()->trace.tasks.empty());
  EXPECT_EQ(read()->stretches, merge_blocks(trace));
  store({});
  EXPECT_FALSE(read());
}

TEST_F(ReadTrace, PutsBlocksOnTheTimelinesClock) {
  trace.timeline = timeline;
  store(trace_files(row, trace, true));
  const StoredTrace stored = read().value();
  EXPECT_EQ(format_timeline(row, stored.trace), format_timeline(row, trace));
  EXPECT_THAT(stored.stretches, ElementsAre(Interval{0, 2, 100, 120}, Interval{0, 2, 150, 157},
                                            Interval{1, 7, 104, 109}));
  EXPECT_THAT(stored.trace.tasks.at(1).blocks, ElementsAre(Interval{1, 7, 104, 109}));
  store({timeline_file(row, trace)});
  EXPECT_TRUE(read()->stretches.empty());
  EXPECT_EQ(read()->trace.timeline.size(), 3U);
}

TEST_F(ReadTrace, AStudysRowDoesNotGetTheTraceOfItsNamesake) {
  store(trace_files(row, trace, false));
  EXPECT_FALSE(read_trace(folder, read_results(folder), timed_row("a", "fat", 11)));
}

TEST_F(ReadTrace, AnyNameFindsItsFiles) {
  for (const char* name : {"../../x", " =a,\"b\"\n</script> ", "\xff\xc3", "007"}) {
    row.mix = row.strategy = name;
    store(trace_files(row, trace, true));
    EXPECT_EQ(read().value().stretches, merge_blocks(trace)) << name;
  }
}

TEST_F(ReadTrace, AFaultIsNamedWithItsFileAndPlace) {
  struct Case {
    std::size_t file;
    std::string from, to, message;
  };
  const std::vector<Case> cases = {
      {0, "version\":1", "version\":2", "warm.json: it is of a newer format"},
      {0, "\"fat\"", "\"graph\"", R"(it is the trace of ["a","graph","warm"])"},
      {0, "\"kernel\":1", "\"kernel\":2", "lanes[1]: kernel is 2, but \"kernels\" lists 2"},
      {0, R"("kernel":1,"sm":7)", R"("kernel":0,"sm":2)", "lanes[1]: it is repeated"},
      {0, "[4,5]", "[4,5,6]", "lanes[1]: gap_run_ns has an odd number"},
      {0, "[4,5]", "[4,-5]", "gap_run_ns[1]: a length is -5, not a whole number"},
      {0, "[4,5]", "[4,5.5]", "a length is 5.5"},
      {0, "[4,5]", "[4,18446744073709551615]", "a length is 18446744073709551615"},
      {0, "[4,5]", "[999999999999999,5]", "a length is 5, not a whole number from 0 to 1"},
      {0, "[4,5]", std::string(100'000, '[') + std::string(100'000, ']'), "nested over 8 deep"},
      {0, "\"sm_count\":2", "\"sm_count\":1", "more SMs work than the sm_count of 1"},
      {0, "\"sm_count\":2", "\"sm_count\":5000", "sm_count is 5000"},
      {0, "\"sm\":7", "\"sm\":5000", "sm is 5000"},
      {0, "\"sm\":7,", "", "lanes[1]: key 'sm' not found"},
      {0, "lanes", "lines", "there is no list \"lanes\""},
      {1, "[7,4,9]", "[7,9,4]", "blocks.json: tasks[1]: blocks[0]: it ends before it starts"},
      {1, "[7,4,9]", "[7,4]", "it is not a list of 3 values"},
      {1, "[7,4,9]", "", "tasks[1]: it has no blocks"},
      {1, "[7,4,9]", "[7,4,10]", "not those of the row's merged trace"},
      {1, "\"l\"", "\"m\"", "kernels differ"},
      {2, "\"upload\"", "\"sleep\"", "steps.json: steps[0]: there is no activity \"sleep\""},
      {2, "10,20,30", "10,40,30", "it ends before it starts"},
      {2, "10,20,30", "25,20,30", "it starts before it is ready"},
      {2, "\"lane\"", "\"road\"", "\"columns\" is not"}};
  trace.timeline = timeline;
  for (const Case& each : cases) {
    std::vector<File> files = trace_files(row, trace, true);
    files.at(each.file).contents = replaced(files.at(each.file).contents, each.from, each.to);
    store(files);
    EXPECT_THAT([&] { (void)read(); }, throws<InputError>(each.message));
  }
  fs::remove(folder / "traces/a.fat.warm.json");
  EXPECT_THAT([&] { (void)read(); }, throws<InputError>("a.fat.warm.json: No such file"));
}

TEST_F(ReadTrace, RawTextCutAnywhereIsSaidToBe) {
  const std::string text = format_raw_trace(row, trace);
  EXPECT_EQ(parse_raw_trace(text).tasks.at(0).blocks, trace.tasks[0].blocks);
  for (std::size_t size = 0; size + 1 < text.size(); ++size) {
    ASSERT_THAT([&] { parse_raw_trace(text.substr(0, size)); }, throws<InputError>("cut short"));
  }
}

}  // namespace
}  // namespace fatkernel::test
