#include <regex>

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "harness/report/result_folder.hpp"
#include "tests/support/gpu_test.hpp"
#include "tests/support/scratch_folder.hpp"

namespace fatkernel::test {
namespace {

using testing::HasSubstr;

class ProgramsGpu : public GpuTest {
 protected:
  ScratchFolder scratch;
};

TEST_F(ProgramsGpu, TheExamplesPrintTheRightAnswers) {
  EXPECT_EQ(scratch
                .run("plain_ladder && two_kernels && captured_swarm && dependent_tasks && waiting "
                     "&& copy_pipeline")
                .out,
            "700 squared is 490000, and twice 1200 is 2400\n"
            "vector[998] is 2495, and transposed[40][3] is 7\n"
            "the last task ran 240 blocks: 8 in each of 30 replays\n"
            "the numbers from 1 to 64 add up to 2080\n"
            "the host found 5000050000, and the GPU 5000050000\n"
            "13209600 of 13209600 values came back doubled\n");
}

TEST_F(ProgramsGpu, ThreeLinesFuseTheLaunchesOfOneStream) {
  const Outcome outcome = scratch.run("FATKERNEL_CACHE_DIR=cache three_lines");
  EXPECT_THAT(outcome.out, HasSubstr("Fused 48 count_from, 48 square"));
  EXPECT_THAT(outcome.out, HasSubstr("196608 of 196608 squares are right"));
}

TEST_F(ProgramsGpu, ARunWritesResultsThatShowPrintsAgain) {
  const Outcome outcome = scratch.run(
      "fatkernel-bench --benchmark_filter='^swarm12/|tasks=2/|cublas/sgemm2048' --cache both "
      "--streams 4 "
      "--max-seconds 0.05 --out 'my results' --raw-traces");
  ASSERT_EQ(outcome.exit_code, 0) << outcome.err;
  EXPECT_THAT(outcome.out, HasSubstr("4 streams"));
  const std::string tables = outcome.out.substr(outcome.out.find("\n\n"));
  EXPECT_THAT(tables, HasSubstr("\nswarm12 (cold): "));
  EXPECT_THAT(scratch.run("fatkernel show 'my results'").out, HasSubstr("\nswarm12 (cold): "));

  const Results results = read_results(scratch.path() / "my results");
  EXPECT_EQ(results.context.gpu.name, device.name);
  EXPECT_EQ(results.tables.at("mixes").size(), 2 * strategies().size());
  EXPECT_EQ(results.tables.at("sweeps").front().params, "tasks=2");
  const Row& cublas = results.tables.at("workloads").front();
  EXPECT_FALSE(cublas.sm || cublas.launches) << "a library call is not traced";
  EXPECT_GT(cublas.extras.at("tflop_per_s"), 0);
  const auto raw = nlohmann::json::parse(
      read_file(scratch.path() / "my results/traces/swarm12.fat.warm.blocks.json"));
  EXPECT_EQ(raw.at("tasks").at(0).at("blocks").size(), 16U);
}

TEST_F(ProgramsGpu, ASavedPlanRunsAgainAndADamagedOneIsRefused) {
  ASSERT_EQ(scratch.run("fatkernel-bench --benchmark_filter=^robot/auto --tune-seconds 0.2 --out a")
                .exit_code,
            0);
  const Outcome outcome = scratch.run(
      "fatkernel-bench --plan a/plans/robot.auto.warm.json --benchmark_filter=robot/saved --out b");
  ASSERT_EQ(outcome.exit_code, 0) << outcome.err;
  const Row first = read_results(scratch.path() / "a").tables.at("mixes").at(0);
  const Row again = read_results(scratch.path() / "b").tables.at("mixes").at(0);
  EXPECT_EQ(std::tie(again.plan, again.launches), std::tie(first.plan, first.launches));
  EXPECT_LT(first.floor_us.value(), first.times.value().gpu_us.median);

  auto plan = nlohmann::json::parse(read_file(scratch.path() / "a/plans/robot.auto.warm.json"));
  plan["steps"] = {{{"tasks", {79}}}};
  write_files({{scratch.path() / "bad.json", plan.dump()}});
  const Outcome refused =
      scratch.run("fatkernel-bench --plan bad.json --benchmark_filter=robot/saved");
  EXPECT_EQ(refused.exit_code, 2);
  EXPECT_THAT(refused.err, HasSubstr("bad.json: step 0: task policy.layer2 does not wait for"));
}

TEST_F(ProgramsGpu, FramesAreCountedAgainstTheDeadline) {
  const Outcome outcome = scratch.run(
      "fatkernel-bench --benchmark_filter='frames/(graph|auto)' --frames 300 --deadline-us 1 "
      "--tune-seconds 0 --out a");
  ASSERT_EQ(outcome.exit_code, 0) << outcome.err;
  const std::vector<Row> rows = read_results(scratch.path() / "a").tables.at("frames");
  ASSERT_EQ(rows.size(), 2U);
  for (const Row& row : rows) {
    EXPECT_EQ(row.extras.at("misses"), 300);
    EXPECT_LE(row.extras.at("p50_us"), row.extras.at("worst_us"));
  }
}

TEST_F(ProgramsGpu, ThePeersAreVerifiedLikeAnyStrategy) {
  const Outcome outcome =
      scratch.run("fatkernel-bench --benchmark_filter='cublas_grouped|graph_pdl/chains8'");
  EXPECT_EQ(outcome.exit_code, 0) << outcome.out << outcome.err;
}

TEST_F(ProgramsGpu, JsonOutputIsAloneOnStandardOutput) {
  const Outcome outcome = scratch.run(
      "fatkernel-bench --benchmark_filter=^swarm3/fat --benchmark_format=json "
      "--benchmark_repetitions=2 --benchmark_out=copy.json");
  ASSERT_EQ(outcome.exit_code, 0) << outcome.err;
  // Google Benchmark 1.7 writes NaN for the variation of a counter that is always 0.
  const auto runs_of = [](const std::string& text) {
    return nlohmann::json::parse(std::regex_replace(text, std::regex(": -?NaN"), ": null"))
        .at("benchmarks");
  };
  const nlohmann::json runs = runs_of(outcome.out);
  EXPECT_GT(runs.at(1).at("gpu_us"), 0);
  EXPECT_GT(runs.at(1).at("sm_idle_pct"), 0);
  EXPECT_EQ(runs_of(read_file(scratch.path() / "copy.json")), runs);
  EXPECT_THAT(outcome.err, HasSubstr("swarm3: fat takes"));
}

/// Only a new process has loaded nothing yet.
TEST_F(ProgramsGpu, FirstLaunchesUnderLazyLoadingDoNotHangOrLoseTheGate) {
  const Outcome outcome = scratch.run(
      "CUDA_MODULE_LOADING=LAZY fatkernel-bench --benchmark_filter=^swarm3/ --tune-seconds 0.2 "
      "--out a");
  ASSERT_EQ(outcome.exit_code, 0) << outcome.err;
  const std::vector<Row> rows = read_results(scratch.path() / "a").tables.at("mixes");
  ASSERT_EQ(rows.size(), strategies().size());
  for (const Row& row : rows) {
    if (row.strategy == "partitioned" && row.status == Status::skipped) continue;
    EXPECT_TRUE(row.times.value().gated) << row.strategy;
  }
}

TEST_F(ProgramsGpu, BlockingLaunchesDoNotHangAndAreLabelled) {
  const Outcome outcome =
      scratch.run("CUDA_LAUNCH_BLOCKING=1 fatkernel-bench --benchmark_filter=^swarm3/fat");
  EXPECT_EQ(outcome.exit_code, 0) << outcome.err;
  EXPECT_THAT(outcome.out, HasSubstr("timed without the gate: fat"));
}

TEST_F(ProgramsGpu, ADeviceThatDoesNotExistIsBadUsage) {
  const Outcome outcome = scratch.run("fatkernel-bench --device 1000");
  EXPECT_EQ(outcome.exit_code, 2);
  EXPECT_THAT(outcome.err, HasSubstr("there is no GPU 1000"));
}

}  // namespace
}  // namespace fatkernel::test
