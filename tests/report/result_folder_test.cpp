#include "harness/report/result_folder.hpp"

#include <filesystem>

#include <nlohmann/json.hpp>

#include "harness/model/errors.hpp"
#include "harness/report/rows_csv.hpp"
#include "harness/report/terminal.hpp"
#include "tests/support/replaced.hpp"
#include "tests/support/rows.hpp"
#include "tests/support/scratch_folder.hpp"
#include "tests/support/throws.hpp"

namespace fatkernel::test {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

class ResultFolder : public testing::Test {
 protected:
  [[nodiscard]] auto reading() const {
    return [this] { read_results(folder); };
  }

  ScratchFolder scratch;
  fs::path folder = scratch.path() / "new" / "résultats";
  Results results{
      {{.name = "Test GPU", .sm_count = 4}, "13.1", "13.0", "abc", "today", {{"k", "v"}}},
      {{"mixes", {timed_row("a", "fat", 10), timed_row("a", "serial", 20)}},
       {"sweeps", {timed_row("s", "fat", 30)}}}};
};

TEST_F(ResultFolder, ReadsBackWhatWasWrittenAndIgnoresAnEarlierRunsTables) {
  write_results(folder, results, {});
  results.tables.erase("sweeps");
  write_results(folder, results, {});
  const Results read = read_results(folder);
  EXPECT_EQ(read.context.gpu.sm_count, 4U);
  EXPECT_EQ(read.context.settings, results.context.settings);
  ASSERT_EQ(read.tables.size(), 1U);
  EXPECT_EQ(format_rows(read.tables.at("mixes")), format_rows(results.tables.at("mixes")));
  EXPECT_TRUE(fs::exists(folder / "sweeps.csv"));
}

TEST_F(ResultFolder, TablesFromOtherCommitsAreNamed) {
  results.context.commit = "first";
  write_results(folder, results, {});
  Json context = Json::parse(read_file(folder / "context.json"));
  context["table_stamps"] = {{"mixes", {{"commit", "second"}}},
                             {"peers", {{"commit", "first"}}},
                             {"sweeps", {{"commit", "second"}}}};
  write_files({{folder / "context.json", context.dump()}});
  EXPECT_THAT(format_context(read_results(folder).context),
              testing::HasSubstr("commit first (mixes, sweeps: second),"));
  context["table_stamps"]["peers"]["commit"] = 1;
  write_files({{folder / "context.json", context.dump()}});
  EXPECT_THAT(reading(), throws<InputError>("must be string"));
}

TEST_F(ResultFolder, KeepsTheDriversReleaseAndOpensWithoutOne) {
  results.context.driver_release = "580.178.04";
  write_results(folder, results, {});
  EXPECT_EQ(read_results(folder).context.driver_release, "580.178.04");
  Json context = Json::parse(read_file(folder / "context.json"));
  context["driver_release"] = 580;
  write_files({{folder / "context.json", context.dump()}});
  EXPECT_THAT(reading(), throws<InputError>("driver_release"));
  context.erase("driver_release");
  write_files({{folder / "context.json", context.dump()}});
  EXPECT_EQ(read_results(folder).context.driver_release, "");
}

TEST_F(ResultFolder, KeepsTheFloorTheTuningTimeAndTheExplanation) {
  Row& row = results.tables.at("mixes").front();
  row.floor_us = 4.5;
  row.tune_s = 0.25;
  row.explanation = {"=Fused 1 \"a,b\".", "1 launch."};
  write_results(folder, results, {});
  const std::vector<Row> read = read_results(folder).tables.at("mixes");
  EXPECT_EQ(std::tie(read[0].floor_us, read[0].tune_s, read[0].explanation),
            std::tie(row.floor_us, row.tune_s, row.explanation));
  EXPECT_TRUE(!read[1].floor_us && read[1].explanation.empty());
}

TEST_F(ResultFolder, TracesHaveTheirDocumentedForm) {
  const Trace trace{
      4, {"k"}, {{"t", {{0, 2, 0, 10}, {0, 2, 5, 20}, {0, 2, 50, 57}, {0, 3, 4, 9}}}}};
  const Row& row = results.tables.at("mixes").front();
  EXPECT_EQ(trace_files(row, trace, false).size(), 1U);
  write_results(folder, results, trace_files(row, trace, true));
  EXPECT_EQ(Json::parse(read_file(folder / "traces/a.fat.warm.json")), Json::parse(R"({
    "format_version": 1, "mix": "a", "strategy": "fat", "cache": "warm", "sm_count": 4,
    "kernels": ["k"], "lanes": [{"kernel": 0, "sm": 2, "gap_run_ns": [0, 20, 30, 7]},
                                {"kernel": 0, "sm": 3, "gap_run_ns": [4, 5]}]})"));
  EXPECT_EQ(Json::parse(read_file(folder / "traces/a.fat.warm.blocks.json")).at("tasks"),
            Json::parse(R"([{"name": "t", "kernel": 0,
                             "blocks": [[2, 0, 10], [2, 5, 20], [2, 50, 57], [3, 4, 9]]}])"));
}

TEST_F(ResultFolder, AMissingTruncatedOrNewerFileIsNamed) {
  EXPECT_THAT(reading(), throws<InputError>("context.json: No such file"));
  write_results(folder, results, {});
  write_files({{folder / "mixes.csv", format_rows(std::vector{timed_row("a", "fat", 10)})}});
  EXPECT_THAT(reading(), throws<InputError>("mixes.csv: it is cut short, or lost rows: it has 1"));
  fs::remove(folder / "mixes.csv");
  EXPECT_THAT(reading(), throws<InputError>("mixes.csv: No such file"));
  fs::resize_file(folder / "context.json", 40);
  EXPECT_THAT(reading(), throws<InputError>("context.json: it is cut short"));
  write_files({{folder / "context.json", R"({"format_version": 2})"}});
  EXPECT_THAT(reading(), throws<InputError>("a newer format: its format_version is 2"));
}

TEST_F(ResultFolder, ATableCutAnywhereIsSaidToBeUnlessOnlyItsLastLineEndIsGone) {
  std::vector<Row>& rows = results.tables.at("mixes");
  rows.front() = untimed_row("a", "fat", Status::skipped, "two\nlines");
  rows.front().tune_s = 1;
  rows.back().extras["tb_per_s"] = 123.456;
  write_results(folder, results, {});
  const std::string whole = read_file(folder / "mixes.csv");
  for (std::size_t size = 0; size + 1 < whole.size(); ++size) {
    write_files({{folder / "mixes.csv", whole.substr(0, size)}});
    ASSERT_THAT(reading(), throws<InputError>("cut short")) << size;
  }
  write_files({{folder / "mixes.csv", replaced(whole.substr(0, whole.size() - 1), ".000", "")}});
  EXPECT_EQ(read_results(folder).tables.at("mixes").back().extras, rows.back().extras);
}

TEST_F(ResultFolder, ATableSavedInAnotherEncodingIsRefused) {
  results.tables.at("mixes").front().mix = "größe";
  write_results(folder, results, {});
  write_files(
      {{folder / "mixes.csv", replaced(read_file(folder / "mixes.csv"), "öß", "\xf6\xdf")}});
  EXPECT_THAT(reading(), throws<InputError>("mixes.csv: it is not UTF-8"));
}

TEST_F(ResultFolder, FindingsAreOptionalOnlyIfTheContextDoesNotNameThem) {
  write_results(folder, results, {});
  write_files({{folder / "findings.json", R"({"format_version": 1})"}});
  EXPECT_THAT(reading(), throws<InputError>("findings.json: key 'rows' not found"));
  fs::remove(folder / "findings.json");
  EXPECT_THAT(reading(), throws<InputError>("findings.json: No such file"));
  Json context = Json::parse(read_file(folder / "context.json"));
  context.erase("findings");
  write_files({{folder / "context.json", context.dump()}});
  EXPECT_EQ(read_results(folder).tables.size(), 2U);
}

TEST_F(ResultFolder, TheContextCannotNameAFileOutsideTheFolder) {
  write_results(folder, results, {});
  const Json clean = Json::parse(read_file(folder / "context.json"));
  for (const char* patch : {R"({"traces": ["traces/../../x.json"]})", R"({"plans": ["/x.json"]})",
                            R"({"table_rows": {"../x": 1}})"}) {
    Json context = clean;
    context.merge_patch(Json::parse(patch));
    write_files({{folder / "context.json", context.dump()}});
    EXPECT_THAT(reading(), throws<InputError>("which no run writes")) << patch;
  }
}

TEST_F(ResultFolder, ATimelineHasAVersionAndARecordPerStep) {
  Trace trace;
  trace.timeline = {{"a \"copy\"", 4, Activity::download, 2, 10, 20, 30}};
  write_results(folder, results, {timeline_file(timed_row("a", "fat", 10), trace)});
  const Json listed = Json::parse(read_file(folder / "context.json")).at("traces");
  ASSERT_EQ(listed, Json::array({"traces/a.fat.warm.steps.json"}));
  const Json json = Json::parse(read_file(folder / listed[0].get<std::string>()));
  EXPECT_EQ(json.at("format_version"), 1);
  EXPECT_EQ(json.at("trace_overhead_pct"), -0.25);
  EXPECT_EQ(json.at("columns").size(), 7U);
  EXPECT_EQ(json.at("steps").dump(), R"([["a \"copy\"",4,"download",2,10,20,30]])");
}

TEST_F(ResultFolder, AFailedWriteChangesNothing) {
  write_results(folder, results, {});
  const std::string before = read_file(folder / "mixes.csv");
  fs::remove(folder / "sweeps.csv");
  fs::create_directory(folder / "sweeps.csv");
  results.tables.at("mixes").pop_back();
  EXPECT_THAT([&] { write_results(folder, results, {}); }, throws<InputError>("sweeps.csv"));
  EXPECT_EQ(read_file(folder / "mixes.csv"), before);
  EXPECT_EQ(std::distance(fs::directory_iterator(folder), {}), 4) << "a draft was left behind";
}

TEST_F(ResultFolder, OnlyAnEarlierRunsFilesMayBeReplaced) {
  const auto checking = [&] { require_writable_results(folder, {"mixes"}); };
  write_files({{folder / "sweeps.csv", "not written this time"}});
  EXPECT_NO_THROW(checking());
  for (const char* name : {"mixes.csv", "findings.json", "context.json"}) {
    write_files({{folder / name, R"({"mine": 1})"}});
    EXPECT_THAT(checking, throws<InputError>(std::string(name) + ", which is no part of a run"));
  }
  fs::remove(folder / "mixes.csv");
  write_files({{folder / "UNFINISHED", ""}});
  EXPECT_NO_THROW(checking());
  write_results(folder, results, {});
  EXPECT_NO_THROW(checking());
  fs::resize_file(folder / "context.json", 200);
  EXPECT_NO_THROW(checking());
}

TEST_F(ResultFolder, ATableOfTheUsersBesideARunIsNotReplaced) {
  const auto checking = [&] { require_writable_results(folder, {"peers"}); };
  write_results(folder, {results.context, {{"peers", results.tables.at("mixes")}}}, {});
  write_results(folder, results, {});
  EXPECT_NO_THROW(checking());
  write_files({{folder / "peers.csv", "name,score\n"}});
  EXPECT_THAT(checking, throws<InputError>("peers.csv, which is no part of a run"));
}

TEST_F(ResultFolder, CheckingForWritabilityLeavesNothingBehind) {
  require_writable_results(folder, {"mixes"});
  EXPECT_TRUE(fs::is_empty(scratch.path()));
  write_files({{scratch.path() / "new", "a file"}});
  EXPECT_THAT([&] { require_writable_results(folder, {"mixes"}); },
              throws<InputError>("Not a directory"));
}

TEST(RecordedResults, AreSmallCompleteAndVerified) {
  const fs::path folder = fs::path(SOURCE_DIR) / "results/h100";
  std::uintmax_t bytes = 0;
  for (const auto& entry : fs::recursive_directory_iterator(folder)) {
    bytes += entry.is_regular_file() ? entry.file_size() : 0;
  }
  EXPECT_LT(bytes, 5'000'000U);
  const Results results = read_results(folder);
  EXPECT_THAT(results.context.commit, testing::MatchesRegex("[0-9a-f]{12}"));
  EXPECT_TRUE(results.tables.contains("mixes"));
  for (const auto& [name, rows] : results.tables) {
    for (const Row& row : rows) {
      ASSERT_EQ(row.status, Status::ok) << row.mix;
      EXPECT_LE(row.floor_us.value_or(0), row.times.value().gpu_us.p05)
          << row.mix << " beat its floor";
    }
  }
}

}  // namespace
}  // namespace fatkernel::test
