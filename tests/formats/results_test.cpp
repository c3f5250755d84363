// A results folder of version 1 opens whole: what is read gives every stored value back.
#include "harness/diagnose/facts_json.hpp"
#include "harness/model/errors.hpp"
#include "harness/report/csv.hpp"
#include "harness/report/stored_trace.hpp"
#include "harness/report/trace_json.hpp"
#include "tests/formats/samples.hpp"
#include "tests/support/throws.hpp"

namespace fatkernel::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

/// An object for each row, so that columns may move.
nlohmann::json cells_by_name(const std::filesystem::path& table) {
  const std::vector<CsvRecord> records = parse_csv(read_file(table)).records;
  nlohmann::json rows;
  for (std::size_t row = 1; row < records.size(); ++row) {
    for (std::size_t column = 0; column < records[0].cells.size(); ++column) {
      rows[row - 1][records[0].cells[column]] = records[row].cells.at(column);
    }
  }
  return rows;
}

TEST_F(Version1, TablesContextAndFindingsKeepEveryValue) {
  const Results results = read_results(at("results"));
  ASSERT_EQ(results.tables.size(), 18U);
  write_results(at("again"), results, {});
  for (const auto& [name, rows] : results.tables) {
    SCOPED_TRACE(name);
    expect_values_kept(cells_by_name(at("results/" + name + ".csv")),
                       cells_by_name(at("again/" + name + ".csv")));
  }
  expect_values_kept(json_at("results/findings.json"), json_at("again/findings.json"));
  nlohmann::json context = json_at("results/context.json");
  EXPECT_EQ(results.attached.size(), context.at("traces").size() + context.at("plans").size());
  context.erase("traces");
  context.erase("plans");
  expect_values_kept(context, json_at("again/context.json"));
}

TEST_F(Version1, ValuesKeepTheirMeaning) {
  const Results results = read_results(at("results"));
  EXPECT_EQ(results.context.gpu.sm_count, 132U);
  const Row& row = results.tables.at("mixes").at(6);
  EXPECT_EQ(stem_of(row), "swarm3.auto.warm");
  EXPECT_EQ(row.times.value().gpu_us.median, 6.016);
  EXPECT_EQ(row.times.value().wall_us, 10.532);
  EXPECT_EQ(row.sm.value().tail_us, 1.44);
  EXPECT_EQ(row.explanation.at(3), "2 launches on 2 branches of a graph.");
  EXPECT_EQ(row.findings.at(0).cause, "none");
  EXPECT_EQ(read_trace(at("results"), results, row).value().stretches.at(1),
            (Interval{.kernel = 0, .sm = 2, .start_ns = 768, .end_ns = 1312}));
}

TEST_F(Version1, ADigestStillVouchesForATableWithNoLastLineEnd) {
  EXPECT_EQ(run("truncate -s -1 results/mixes.csv results/frames.csv; fatkernel show results").err,
            "");
}

TEST_F(Version1, EachFormOfTraceKeepsEveryValue) {
  const Results results = read_results(at("raw_results"));
  const auto expect_same = [&](const Row& row, const char* suffix, const std::string& text) {
    expect_values_kept(json_at("raw_results/traces/" + stem_of(row) + suffix),
                       nlohmann::json::parse(text));
  };
  const Row& tiny = results.tables.at("diagnosis").at(0);
  const Trace trace = read_trace(at("raw_results"), results, tiny).value().trace;
  EXPECT_EQ(trace.tasks.at(1).blocks.at(0), (Interval{0, 126, 1344, 1920}));
  expect_same(tiny, ".json", format_merged_trace(tiny, trace));
  expect_same(tiny, ".blocks.json", format_raw_trace(tiny, trace));
  const nlohmann::json facts = json_at("raw_results/traces/four_tiny.as_is.warm.facts.json");
  expect_same(tiny, ".facts.json", format_facts(parse_facts(facts.dump())));
  nlohmann::json newer = facts;
  newer["format_version"] = 2;
  EXPECT_THAT([&] { parse_facts(newer.dump()); }, throws<InputError>("newer format"));

  Row upload = results.tables.at("diagnosis").at(1);
  const Trace with_steps = read_trace(at("raw_results"), results, upload).value().trace;
  EXPECT_EQ(with_steps.timeline.at(0).activity, Activity::upload);
  EXPECT_EQ(with_steps.timeline.at(1).start_ns, 231'488U);
  upload.trace_overhead_pct = 4.938099412787245;  // The table has it rounded.
  expect_same(upload, ".steps.json", format_timeline(upload, with_steps));
}

TEST_F(Version1, ShowReportTraceAndCompareOpenTheFolder) {
  EXPECT_THAT(run("fatkernel show results").out,
              AllOf(HasSubstr("427f7cdc957a"), HasSubstr("swarm3: auto"), HasSubstr("6.02")));
  EXPECT_THAT(run("fatkernel report results && cat report.html").out,
              AllOf(HasSubstr(R"("gpu_us":6.016)"), HasSubstr(R"("min_shared_bytes":232320)"),
                    HasSubstr(R"({"id":2,"busy_ns":544,"marks":[768,544,0]})")));
  EXPECT_THAT(run("fatkernel trace results").out,
              HasSubstr("7 traces of merged stretches, 1 trace of steps;"));
  EXPECT_THAT(run("fatkernel trace raw_results four_tiny").out,
              HasSubstr("1 trace of blocks; 4 slices"));
  EXPECT_THAT(run("fatkernel compare results results --table mixes").out, HasSubstr("14 "));
}

TEST_F(Version1, EachFileOfANewerFolderIsRefused) {
  expect_newer_refused("results/context.json", "fatkernel show results");
  expect_newer_refused("results/findings.json", "fatkernel compare results results");
  expect_newer_refused("results/plans/swarm3.auto.cold.json", "fatkernel report results");
  expect_newer_refused("results/traces/swarm3.fat.warm.json", "fatkernel report results");
  expect_newer_refused("results/traces/ct_upload.fat.warm.steps.json", "fatkernel trace results");
  expect_newer_refused("raw_results/traces/four_tiny.as_is.warm.blocks.json",
                       "fatkernel trace raw_results");
}

}  // namespace
}  // namespace fatkernel::test
