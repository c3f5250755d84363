// The built programs, as a user without a GPU meets them. Any GPU is hidden.
#include <gmock/gmock.h>

#include "tests/support/scratch_folder.hpp"

namespace fatkernel::test {
namespace {

using testing::HasSubstr;

class WithoutGpu : public testing::Test {
 protected:
  [[nodiscard]] Outcome run(const std::string& command) const {
    return scratch.run("export CUDA_VISIBLE_DEVICES=-1; " + command);
  }
  ScratchFolder scratch;
};

TEST_F(WithoutGpu, TheBenchmarksCanBeListed) {
  const Outcome outcome = run("fatkernel-bench --benchmark_list_tests --benchmark_filter=^trio/");
  EXPECT_EQ(outcome.exit_code, 0);
  EXPECT_EQ(outcome.out,
            "trio/serial\ntrio/streams\ntrio/graph\ntrio/fat\ntrio/persistent\ntrio/"
            "partitioned\ntrio/auto\n");
}

TEST_F(WithoutGpu, TheGraphProgramsExitWithThree) {
  for (const char* program : {"graphs-bench", "three_lines"}) {
    const Outcome outcome = run(program);
    EXPECT_EQ(outcome.exit_code, 3) << program;
    EXPECT_THAT(outcome.err, HasSubstr("no usable GPU"));
  }
}

TEST_F(WithoutGpu, RunningExitsWithThreeAndWritesNothing) {
  const Outcome outcome = run("fatkernel-bench --out results --benchmark_out=b.json");
  EXPECT_EQ(outcome.exit_code, 3);
  EXPECT_THAT(outcome.err, HasSubstr("no usable GPU"));
  EXPECT_TRUE(std::filesystem::is_empty(scratch.path()));
}

TEST_F(WithoutGpu, BadUsageExitsWithTwoBeforeLookingForAGpu) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"fatkernel-bench --benchmark_filter=nosuch", "matches no benchmark"},
      {"fatkernel-bench --benchmark_list_tests --benchmark_filter='('", "not a regular expression"},
      {"fatkernel-bench --frobnicate", "--frobnicate"},
      {"fatkernel report folder -out", "takes two dashes"},
      {"touch file && fatkernel-bench --out file", "cannot write file/"},
      {"mkdir -p d/mixes.csv && fatkernel-bench --out d", "cannot write d/mixes.csv"},
      {"fatkernel-bench --benchmark_out=.", "not a plain file"},
      {"fatkernel-bench --benchmark_out=new/", "not a plain file"},
      {"fatkernel-bench --plan a.json --plan b.json", "--plan"},
      {"sed 's/\"tasks\":.79./\"tasks\":[78]/' '" SOURCE_DIR
       "/results/h100/plans/robot.auto.warm.json' >p.json; fatkernel-bench --plan p.json",
       "task policy.layer1 runs twice"},
      {"fatkernel-bench --plan none.json", "none.json: No such file"},
      {"fatkernel-bench --partition sgemm=8 --benchmark_filter=^trio/",
       "no task or kernel \"sgemm\"; their kernels are bias_add, sgemm_large, triad"},
      {"fatkernel-bench --partition triad=8 --benchmark_filter=^trio/fat", "leaves out"},
      {"fatkernel-bench --devices 0,1 --benchmark_filter=^trio/", "leaves out study/multi_gpu"},
      {"fatkernel show '" SOURCE_DIR "/results/h100' mixes nosuch", "no table \"nosuch\"; it has "},
      {"fatkernel", "name a command"},
      {"fatkernel frobnicate", R"(no command "frobnicate"; --help lists the commands)"},
      {"fatkernel exprot mix.yaml", R"(no command "exprot"; did you mean "export"?)"},
      {"touch k.cu && fatkernel check k.cu", "k.cu is a source; `fatkernel init` writes"},
      {"echo mine >context.json && fatkernel-bench --out .", "would overwrite ./context.json"},
      {"fatkernel show nowhere", "nowhere/context.json"}};
  for (const auto& [command, message] : cases) {
    const Outcome outcome = run(command);
    EXPECT_EQ(outcome.exit_code, 2) << command;
    EXPECT_THAT(outcome.err, HasSubstr(message));
    EXPECT_EQ(outcome.out, "");
  }
}

TEST_F(WithoutGpu, ARecordedPlanIsOfferedToItsOwnMixAndRefusedByOthers) {
  const std::string load =
      "fatkernel-bench --plan '" SOURCE_DIR "/results/h100/plans/skew.auto.warm.json' ";
  EXPECT_THAT(run(load + "--benchmark_list_tests").out,
              testing::EndsWith("skew/auto\nskew/saved\n"));
  const Outcome misfit = run(load + "--benchmark_filter=^zoo/");
  EXPECT_EQ(misfit.exit_code, 2);
  EXPECT_THAT(misfit.err, HasSubstr("warm.json: the plan was made for skew and does not fit zoo"));
  EXPECT_THAT(run(load + "--benchmark_filter=^skew/fat").err, HasSubstr("leaves out skew/saved"));
}

TEST_F(WithoutGpu, HelpAndVersionSucceed) {
  for (const std::string program : {"fatkernel", "fatkernel-bench"}) {
    EXPECT_THAT(run(program + " --help").out, HasSubstr("Usage: " + program));
    EXPECT_THAT(run(program + " --version").out, testing::StartsWith(program + " 0."));
    EXPECT_EQ(run(program + " --help").exit_code, 0);
    EXPECT_EQ(run(program + " --version").exit_code, 0);
  }
}

TEST_F(WithoutGpu, TheRecordedRunIsShownAndLabelledAsRecorded) {
  const Outcome outcome = run("fatkernel show '" SOURCE_DIR "/results/h100'");
  EXPECT_EQ(outcome.exit_code, 0) << outcome.err;
  EXPECT_THAT(outcome.out, testing::StartsWith("Recorded, not measured now: NVIDIA H100"));
  EXPECT_THAT(outcome.out, HasSubstr("\nswarm48: "));
  EXPECT_THAT(run("fatkernel show '" SOURCE_DIR "/results/h100' frames").out,
              testing::AllOf(HasSubstr("p99_us"), testing::Not(HasSubstr("swarm48"))));
}

TEST_F(WithoutGpu, ShowPicksOneStateOfTheCache) {
  const std::string show = "fatkernel show '" SOURCE_DIR "/results/h100' ";
  EXPECT_THAT(run(show + "mixes --cache cold").out, HasSubstr("cold"));
  EXPECT_THAT(run(show + "mixes --cache warm").out,
              testing::AllOf(HasSubstr("swarm48"), testing::Not(HasSubstr("cold"))));
  EXPECT_THAT(run(show + "frames --cache cold").err, HasSubstr("there are no cold rows"));
}

TEST_F(WithoutGpu, AMistypedFlagPointsToTheHelp) {
  EXPECT_THAT(run("fatkernel --jsn").err, HasSubstr("--help lists the commands"));
  EXPECT_THAT(run("fatkernel check --jsn a").err, HasSubstr("--help lists the flags"));
}

}  // namespace
}  // namespace fatkernel::test
