// The verbs, flags, exit codes and columns of version 1 are all still there.
#include "harness/model/errors.hpp"
#include "harness/report/csv.hpp"
#include "tests/formats/samples.hpp"

namespace fatkernel::test {
namespace {

std::vector<std::string> columns_of(const std::string& table) {
  return parse_csv(table).records.at(0).cells;
}

TEST_F(Version1, EveryCommandGivesItsExitCode) {
  EXPECT_EQ(run_listed_commands(), 27);
  EXPECT_EQ(static_cast<int>(ExitCode::cuda_fault), 4);  // Only a GPU can cause it.
}

// Only a GPU makes the studies' own columns, so these are looked for in the latest recorded run.
TEST_F(Version1, EveryTableAndColumnIsInTheRecordedRun) {
  const std::filesystem::path recorded = SOURCE_DIR "/results/h100";
  int tables = 0;
  for (const auto& entry : std::filesystem::directory_iterator(at("results"))) {
    const std::filesystem::path& file = entry.path();
    if (file.extension() != ".csv") continue;
    EXPECT_THAT(columns_of(read_file(recorded / file.filename())),
                testing::IsSupersetOf(columns_of(read_file(file))))
        << file;
    ++tables;
  }
  EXPECT_EQ(tables, 20);
}

TEST_F(Version1, CheckPrintsEveryKeyOfItsJson) {
  const Outcome outcome = run("cd mixes && fatkernel check every_key.yaml --json");
  ASSERT_EQ(outcome.exit_code, 0) << outcome.err;
  const nlohmann::json now = nlohmann::json::parse(outcome.out);
  // The sample's kernels touch only a part of their ranges, so some of its edges are false. What is
  // fused follows from the edges.
  nlohmann::json sample = json_at("check.json");
  EXPECT_THAT(now.at("edges").get<std::vector<nlohmann::json>>(),
              testing::IsSubsetOf(sample.at("edges").get<std::vector<nlohmann::json>>()));
  for (const char* figure : {"/edges", "/launches", "/groups/0/kernels", "/groups/0/tasks",
                             "/groups/0/fused/threads", "/groups/0/fused/shared_bytes"}) {
    const nlohmann::json::json_pointer place(figure);
    EXPECT_EQ(now.at(place).type(), sample.at(place).type()) << figure;
    sample.at(place) = now.at(place);
  }
  for (std::size_t i = 0; i < sample.at("kernels").size(); ++i)
    sample["kernels"][i].at("fused") = now.at("kernels").at(i).at("fused");
  expect_values_kept(sample, now);
  for (const char* figure :
       {"/tasks/1/registers", "/kernels/0/alone/registers", "/kernels/0/alone/occupancy",
        "/groups/0/fused/registers", "/groups/0/fused/occupancy"}) {
    EXPECT_GT(now.at(nlohmann::json::json_pointer(figure)).get<int>(), 0) << figure;
  }
}

TEST_F(Version1, AnEarlierExportIsKnownAndReplaced) {
  const std::string earlier = "// Written by `fatkernel export`.\n";
  write_files({{at("pair_export/pair.hpp"), earlier}});
  EXPECT_EQ(run("fatkernel export mixes/pair.json").exit_code, 0);
  EXPECT_THAT(read_file(at("pair_export/pair.hpp")), testing::HasSubstr("namespace pair"));
}

}  // namespace
}  // namespace fatkernel::test
