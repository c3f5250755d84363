// The verbs that read a results folder, through the built program.
#include <filesystem>

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "harness/report/result_folder.hpp"
#include "tests/support/replaced.hpp"
#include "tests/support/rows.hpp"
#include "tests/support/scratch_folder.hpp"

namespace fatkernel::test {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

class ResultsVerbs : public testing::Test {
 protected:
  ResultsVerbs() { record("old", 100); }

  void record(const std::string& folder, double fat_us, const std::string& name = "blur") const {
    std::vector<Row> rows = {timed_row(name, "serial", 200), timed_row(name, "fat", fat_us)};
    rows[1].note = "a caution";
    const Trace trace{2, {name}, {{name, {{0, 0, 0, 10}, {0, 1, 5, 20}}}}};
    std::vector<File> files = trace_files(rows[1], trace, true);
    files.push_back(trace_files(rows[0], trace, false).front());
    files.push_back(plan_file(rows[1], {}, {}, {}));
    write_results(scratch.path() / folder, {context, {{"mixes", rows}}}, files);
  }

  [[nodiscard]] Outcome run(const std::string& arguments) const {
    return scratch.run("CUDA_VISIBLE_DEVICES=-1 fatkernel " + arguments);
  }
  [[nodiscard]] std::string read(const std::string& file) const {
    return read_file(scratch.path() / file);
  }
  void expect_refusal(const std::string& arguments, const std::string& message) const {
    const Outcome outcome = run(arguments);
    EXPECT_EQ(outcome.exit_code, 2) << arguments;
    EXPECT_THAT(outcome.err, HasSubstr(message)) << arguments;
    EXPECT_EQ(outcome.out, "");
    EXPECT_FALSE(fs::exists(scratch.path() / "report.html"));
    EXPECT_FALSE(fs::exists(scratch.path() / "trace.json"));
  }

  ScratchFolder scratch;
  RunContext context{{.name = "Test GPU", .sm_count = 2}, "13.0", "13.0", "abc", "today", {}};
};

TEST_F(ResultsVerbs, TheRecordedRunIsReportedTracedAndCompared) {
  const std::string recorded = " '" SOURCE_DIR "/results/h100' ";
  EXPECT_EQ(run("report" + recorded).out, "Wrote report.html\n");
  EXPECT_THAT(read("report.html"), AllOf(HasSubstr("</html>"), HasSubstr("swarm48")));
  EXPECT_THAT(run("trace" + recorded + "ct_upload/fat trio/fat -o a/b.json").out,
              HasSubstr("Wrote a/b.json: 1 trace of merged stretches, 1 trace of steps;"));
  EXPECT_TRUE(nlohmann::json::accept(read("a/b.json")));
  const Outcome same = run("compare" + recorded + recorded);
  EXPECT_EQ(same.exit_code, 0);
  EXPECT_THAT(same.err, HasSubstr("warning: OLD and NEW are the same folder"));
}

TEST_F(ResultsVerbs, TracesArePickedByNameAndAnUnknownOneGetsHelp) {
  expect_refusal("trace old blurr", R"(no trace of "blurr"; it has blur; did you mean "blur"?)");
  expect_refusal("trace old blur/auto", "it has blur/fat, blur/serial");
  EXPECT_THAT(run("trace old").out, HasSubstr("1 trace of blocks, 1 trace of merged stretches"));
  EXPECT_EQ(run("trace old blur/fat blur/fat").out,
            "Wrote trace.json: 1 trace of blocks; 2 slices in all. Open it at "
            "https://ui.perfetto.dev\n");
  EXPECT_THAT(read("trace.json"), AllOf(HasSubstr("blur/fat"), Not(HasSubstr("serial"))));
}

TEST_F(ResultsVerbs, NoOutputReplacesAFileOfTheRun) {
  fs::create_directory_symlink("old", scratch.path() / "link");
  for (const std::string verb : {"report old -o ", "trace old -o "}) {
    for (const char* output :
         {"old/context.json", "./old/mixes.csv", "link/findings.json", "none/../link/mixes.csv",
          "old/traces/blur.fat.warm.json", "old/plans/blur.fat.warm.json"}) {
      expect_refusal(verb + output, "would overwrite the run's own");
    }
    expect_refusal(verb + "old", "not a plain file");
    EXPECT_EQ(run(verb + "old/output").exit_code, 0);
  }
}

TEST_F(ResultsVerbs, CompareExitsWithOneOnlyPastTheThreshold) {
  context.gpu.name = "Other GPU";
  record("new", 108);
  const Outcome outcome = run("compare old new");
  EXPECT_EQ(outcome.exit_code, 1);
  EXPECT_THAT(outcome.out, HasSubstr("fat       100.00  108.00   +8.0%\n\nFailed: 1 regressed, "));
  EXPECT_THAT(outcome.err, HasSubstr("warning: the GPU differs: Test GPU"));
  for (const char* arguments :
       {"new old", "old new --threshold 10", "--threshold 10% old new", "--strategy serial old new",
        "old new --time wall --threshold 7.6"}) {
    EXPECT_EQ(run(std::string("compare ") + arguments).exit_code, 0) << arguments;
  }
}

TEST_F(ResultsVerbs, CompareRefusesToCheckNothing) {
  record("other", 100, "sharpen");
  expect_refusal("compare old other", "share no row");
  expect_refusal("compare old old --table mixes,mixs", "\"mixs\"");
  expect_refusal("compare old old --mix blr", "\"blr\"");
  expect_refusal("compare old old --threshold nan", "--threshold");
  expect_refusal("compare old old --threshold=-1", "--threshold");
  expect_refusal("compare old", "NEW is required");
  record("new", 100);
  write_files(
      {{scratch.path() / "new/mixes.csv", replaced(read("old/mixes.csv"), ",ok,", ",skipped,")}});
  EXPECT_EQ(run("compare old new").exit_code, 1);
  const Outcome outcome = run("compare new new");
  EXPECT_EQ(outcome.exit_code, 2);
  EXPECT_THAT(outcome.out, HasSubstr("Nothing was compared"));
  expect_refusal("report old/mixes.csv", "is a file; give the folder that --out wrote");
  expect_refusal("trace old -o -", "standard output");
}

TEST_F(ResultsVerbs, AMissingTruncatedOrNewerFileIsNamedByEachVerbThatReadsIt) {
  const std::vector<std::string> all = {"show new", "report new", "trace new", "compare old new"};
  const std::vector<std::pair<std::string, std::vector<std::string>>> readers = {
      {"context.json", all},
      {"findings.json", all},
      {"mixes.csv", all},
      {"traces/blur.serial.warm.json", {"report new", "trace new"}},
      {"traces/blur.fat.warm.blocks.json", {"report new", "trace new"}},
      {"plans/blur.fat.warm.json", {"report new"}}};
  for (const auto& [file, verbs] : readers) {
    record("new", 100);
    const fs::path path = scratch.path() / "new" / file;
    const std::string whole = read_file(path);
    std::vector<std::pair<std::string, std::string>> damages = {
        {"", "it is cut short"}, {whole.substr(0, whole.size() - 3), "it is cut short"}};
    if (file.ends_with(".json")) {
      damages.emplace_back(R"({"format_version": 2})", "it is of a newer format");
      damages.emplace_back(std::string(1'000'000, '[') + std::string(1'000'000, ']'),
                           "it is nested over 8 deep");
    }
    for (const auto& [contents, message] : damages) {
      write_files({{path, contents}});
      for (const std::string& verb : verbs) expect_refusal(verb, (file + ": ").append(message));
    }
    fs::remove(path);
    for (const std::string& verb : verbs) expect_refusal(verb, file + ": No such file");
  }
}

TEST_F(ResultsVerbs, AResavedTableShowsTheSame) {
  record("new", 100);
  const std::string german = replaced(replaced(read("old/mixes.csv"), ",", ";"), ".", ",");
  write_files(
      {{scratch.path() / "new/mixes.csv", "\xEF\xBB\xBF" + replaced(german, "\n", "\r\n")}});
  EXPECT_THAT(run("show new").out, AllOf(HasSubstr("blur"), run("show old").out));
}

TEST_F(ResultsVerbs, NamesStayText) {
  context.gpu.name = "\x1b[2J";
  record("new", 100, "=scale<float>, \"</script>\x1b[2J\xff\nforged");
  for (const char* verb : {"show new", "compare new new --mix nosuch", "trace new nosuch"}) {
    const Outcome outcome = run(verb);
    EXPECT_EQ((outcome.out + outcome.err).find_first_of("\x1b\xff"), std::string::npos) << verb;
    EXPECT_THAT(outcome.out + outcome.err, Not(HasSubstr("\nforged"))) << verb;
  }
  EXPECT_THAT(run("show new").out, HasSubstr(R"(=scale<float>, "</script>\x1b[2J\xff)"));
  EXPECT_THAT(run("compare new new").out, HasSubstr(R"(New: \x1b[2J)"));
  ASSERT_EQ(run("trace new").exit_code, 0);
  EXPECT_TRUE(nlohmann::json::accept(read("trace.json")));
  ASSERT_EQ(run("report new").exit_code, 0);
  EXPECT_THAT(read("report.html"), Not(HasSubstr("\"</script>")));
}

}  // namespace
}  // namespace fatkernel::test
