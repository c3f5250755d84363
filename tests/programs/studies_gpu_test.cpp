// A few points of each stream study, through the program. They check columns, not speeds.
#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "harness/report/result_folder.hpp"
#include "tests/support/gpu_test.hpp"
#include "tests/support/scratch_folder.hpp"

namespace fatkernel::test {
namespace {

using testing::HasSubstr;

class StudiesGpu : public GpuTest {
 protected:
  std::vector<Row> run(const std::string& study, const std::string& points,
                       const std::string& flags = "", const std::string& launcher = "") {
    outcome = scratch.run(launcher + " fatkernel-bench --max-seconds 0 --tune-seconds 0 --out r " +
                          flags + " --benchmark_filter='^study/" + study + "/" + points + "$'");
    EXPECT_EQ(outcome.exit_code, 0) << outcome.out << outcome.err;
    return read_results(scratch.path() / "r").tables.at(study);
  }

  static void expect_all_have(const std::vector<Row>& rows, std::size_t count,
                              const std::vector<std::string>& columns) {
    EXPECT_EQ(rows.size(), count);
    for (const Row& row : rows) {
      EXPECT_EQ(row.status, Status::ok) << row.strategy << ": " << row.note;
      for (const std::string& column : columns) {
        EXPECT_TRUE(row.extras.contains(column)) << row.strategy << " lacks " << column;
      }
    }
  }

  ScratchFolder scratch;
  Outcome outcome;
};

TEST_F(StudiesGpu, CopyOrderAndCopyKindGiveTheShareHidden) {
  const std::vector<std::string> columns = {"copies_us", "kernels_us", "hidden_pct"};
  expect_all_have(run("copy_order", ".*streams=2"), 8, columns);
  expect_all_have(run("copy_kind", ".*/(p|d).*bytes=1048576"), 24, columns);
}

TEST_F(StudiesGpu, TheCtPipelineStoresWhenEachCopyAndKernelRan) {
  expect_all_have(run("ct_pipeline", "(streams7|fat_graph)/ct_round_trip"), 2,
                  {"copy_engines", "bare_copies_us", "over_bare_pct"});
  const auto steps = nlohmann::json::parse(
      read_file(scratch.path() / "r/traces/ct_round_trip.streams7.warm.steps.json"))["steps"];
  ASSERT_EQ(steps.size(), 600U);
  for (std::size_t i = 0; i < steps.size(); ++i) {
    EXPECT_EQ(steps[i][2], (std::array{"upload", "kernel", "download"}[i % 3]));
    EXPECT_EQ(steps[i][3], i / 3 % 7);
    EXPECT_LE(steps[i][5], steps[i][6]);
  }
}

TEST_F(StudiesGpu, TimingTrapsReadEveryClockAndLaunchEveryWay) {
  expect_all_have(run("timing_traps", ".*(rounds=16|cublas)"), 12, {"kernel_us", "copy_us"});
  expect_all_have(run("timing_traps", ".*(first_launch|kernels=100)"), 10, {});
  EXPECT_THAT(outcome.out, testing::AllOf(HasSubstr("first_launch_us"), HasSubstr("gpu_us_each")));
}

TEST_F(StudiesGpu, StreamStateTimesAChainBeforeAndAfterEachUseOfStreams) {
  expect_all_have(run("stream_state", "(second_stream8|other_context)/.*"), 4,
                  {"before_us", "after_us"});
}

TEST_F(StudiesGpu, CublasRowsSayWhatTheSmFiguresLeaveOut) {
  const std::vector<Row> rows = run("cublas_streams", ".*size=256");
  expect_all_have(rows, 5, {"library_us"});
  for (const Row& row : rows) EXPECT_THAT(row.note, HasSubstr("the SM figures leave it out"));
  EXPECT_THAT(outcome.out, HasSubstr("the SM figures leave it out"));
}

TEST_F(StudiesGpu, HostWaitsSaysWhatOneCoreCannotRun) {
  const std::vector<Row> rows =
      run("host_waits", "(poll|one_copy)/.*", "",
          "taskset -c \"$(grep Cpus_allowed_list /proc/self/status | grep -o '[0-9]*$')\"");
  ASSERT_EQ(rows.size(), 5U);
  expect_all_have({rows[0]}, 1, {"wake_us", "cpu_pct", "omp_slowdown_pct"});
  EXPECT_EQ(rows[0].extras.at("omp_threads"), 1);
  EXPECT_EQ(rows[1].status, Status::skipped);
  EXPECT_THAT(outcome.out, HasSubstr("skipped: it needs 2 cores, and this process may use 1"));
  EXPECT_EQ(rows[4].status, Status::ok);
}

TEST_F(StudiesGpu, MultiGpuLabelsARepeatedDeviceAndRefusesAMissingOne) {
  const std::vector<Row> rows = run("multi_gpu", ".*chains32", "--devices 0,0,0");
  expect_all_have(rows, 3, {"shares"});
  EXPECT_EQ(rows.at(2).params, "devices=0,0,0");
  EXPECT_EQ(rows[2].plan, "11 + 11 + 10 parts");
  EXPECT_THAT(outcome.out, HasSubstr("a GPU is listed more than once"));
  EXPECT_THAT(run("multi_gpu", ".*chains32", "", "OMP_THREAD_LIMIT=1").at(1).note,
              HasSubstr("OpenMP starts 1 of 2 threads"));
  outcome = scratch.run("fatkernel-bench --devices 0,999");
  EXPECT_EQ(outcome.exit_code, 2);
  EXPECT_THAT(outcome.err, HasSubstr("there is no GPU 999"));
}

TEST_F(StudiesGpu, BlockingLaunchesHangNoStudy) {
  outcome = scratch.run(
      "CUDA_LAUNCH_BLOCKING=1 fatkernel-bench --max-seconds 0 "
      "--benchmark_filter='gated_events/copy_to_host/rounds=16$|block/all_cores'");
  EXPECT_EQ(outcome.exit_code, 0) << outcome.err;
  EXPECT_THAT(outcome.out, HasSubstr("this clock has no reading"));
  EXPECT_THAT(outcome.out, HasSubstr("skipped: launches block here"));
}

}  // namespace
}  // namespace fatkernel::test
