// Large mixes, through the built programs. No test here looks at a time.
#include <algorithm>

#include <gmock/gmock.h>

#include "harness/store/files.hpp"
#include "tests/support/scratch_folder.hpp"

namespace fatkernel::test {
namespace {

// Noting every reader on every slice would pass the limit on overlaps.
TEST(Scaling, ReadersOfSlicesAndOfTheWholeDoNotMultiply) {
  const ScratchFolder scratch;
  write_files({{scratch.path() / "mix.yaml", R"(
sources: [kernels.ptx]
params: {n: 20000}
buffers: {x: {type: f32, size: n}, y: {type: f32, size: 2 * n}}
tasks:
  - fill: {buffer: x, value: 1}
  - {kernel: twice, repeat: {i: n}, grid: 1, block: 32,
     args: [{buffer: x, offset: i, size: 1}, {buffer: y, offset: i, size: 1}]}
  - {kernel: twice, repeat: {i: n}, grid: 1, block: 32,
     args: [x, {buffer: y, offset: n + i, size: 1}]}
)"}});
  const Outcome outcome =
      scratch.run("cp '" SOURCE_DIR
                  "/bench/planning/kernels.ptx' . && "
                  "CUDA_VISIBLE_DEVICES=-1 FATKERNEL_CACHE_DIR=cache fatkernel check mix.yaml");
  EXPECT_THAT(outcome.out, testing::HasSubstr("40001 tasks and 40000 edges")) << outcome.err;
}

TEST(Scaling, AWaitInALongLoopTakesAnEdgeATurn) {
  const ScratchFolder scratch;
  write_files({{scratch.path() / "mix.yaml", R"(
buffers: {x: {type: f32, size: 1}, y: {type: f32, size: 1}}
tasks:
  - repeat: {step: 2e4}
    tasks:
      - {name: reset, fill: {buffer: x, value: 0}}
      - {fill: {buffer: y, value: step}, after: reset}
)"}});
  const Outcome outcome = scratch.run("CUDA_VISIBLE_DEVICES=-1 fatkernel check mix.yaml");
  EXPECT_THAT(outcome.out, testing::HasSubstr("40000 tasks and 59998 edges")) << outcome.err;
}

// Work that grew as the square of the kernels would take half an hour, past the tests' time-out.
TEST(Scaling, AFileMayHoldManyInstancesOfOneTemplate) {
  const ScratchFolder scratch;
  std::string ptx = ".version 8.0\n.target sm_90\n.address_size 64\n";
  for (int i = 0; i < 30'000; ++i) {
    ptx.append(".entry _Z4tileILi").append(std::to_string(i)).append("EEvv() { ret; }\n");
  }
  write_files({{scratch.path() / "a.ptx", ptx},
               {scratch.path() / "one.yaml",
                "sources: a.ptx\ntasks: [{kernel: tile<7>, grid: 1, block: 1}]"}});
  const Outcome outcome = scratch.run(
      "export CUDA_VISIBLE_DEVICES=-1 FATKERNEL_CACHE_DIR=cache; fatkernel export one.yaml && "
      "fatkernel init a.ptx");
  ASSERT_EQ(outcome.exit_code, 0) << outcome.err;
  const std::string exported = read_file(scratch.path() / "one_export/one.cu");
  EXPECT_NE(exported.find(".entry _Z4tileILi7EEvv"), std::string::npos);
  EXPECT_LT(exported.size(), ptx.size() / 2);
}

TEST(Scaling, TheBenchmarkTakesEachShapeThroughEveryStage) {
  const Outcome outcome = ScratchFolder().run("planning-bench --stages 1000");
  EXPECT_EQ(outcome.exit_code, 0) << outcome.err;
  EXPECT_THAT(outcome.out, testing::StartsWith(
                               "shape,tasks,stage,trace,cpu_s,peak_mb\nindependent,1000,load,,"));
  EXPECT_THAT(outcome.out, testing::HasSubstr("\nwritten out,1000,report,modelled,"));
  EXPECT_EQ(std::ranges::count(outcome.out, '\n'), 1 + (5 * 12));
}

}  // namespace
}  // namespace fatkernel::test
