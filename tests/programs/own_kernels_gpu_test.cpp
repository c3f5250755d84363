// `fatkernel run` and `export` on users' kernels, right and wrong.

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "harness/report/result_folder.hpp"
#include "tests/support/corpus.hpp"
#include "tests/support/gpu_test.hpp"
#include "tests/support/scratch_folder.hpp"

namespace fatkernel::test {
namespace {

using testing::HasSubstr;
using testing::Not;

class OwnKernelsGpu : public GpuTest {
 protected:
  [[nodiscard]] Outcome fatkernel(const std::string& arguments) const {
    return folder.run(fmt::format("FATKERNEL_CACHE_DIR='{}' fatkernel {}",
                                  test_cache().folder.string(), arguments));
  }

  /// Runs a mix of kernels from the corpus.
  [[nodiscard]] Outcome run(const std::string& source, const std::string& rest) const {
    write_files({{folder.path() / "mix.yaml",
                  fmt::format("sources: ['{}']\n{}", (corpus_folder() / source).string(), rest)}});
    return fatkernel("run mix.yaml --timeout 2 --tune-seconds 0 --max-seconds 0.01");
  }

  /// A sound task, and then one that runs `kernel`.
  [[nodiscard]] Outcome run_fault(const std::string& kernel, const std::string& arguments) const {
    return run("faults.cu", fmt::format(R"(
buffers: {{a: {{type: u32, size: 65}}, b: {{type: u32, size: 64}}, wide: {{type: u64, size: 64}}}}
tasks:
  - {{name: sound, kernel: write_past_end, grid: 2, block: 32, args: [a, 64]}}
  - {{name: culprit, kernel: {}, grid: 2, block: 32, args: [{}, 64]}}
  - {{name: later, kernel: write_past_end, grid: 2, block: 32, args: [a, 64]}}
)",
                                        kernel, arguments));
  }

  static void expect_fault(const Outcome& outcome, const std::string& cause) {
    EXPECT_EQ(outcome.exit_code, 4) << outcome.err;
    EXPECT_THAT(outcome.err, HasSubstr("task culprit"));
    EXPECT_THAT(outcome.err, HasSubstr(cause));
    EXPECT_THAT(outcome.out, Not(HasSubstr("gpu_us")));
  }

  ScratchFolder folder;
};

TEST_F(OwnKernelsGpu, VariablesFollowAPlanIntoItsOwnContextsUnlessTheyHoldAddresses) {
  write_files({{folder.path() / "k.cu", R"(
__constant__ unsigned step;
__device__ unsigned total, *kept;
__device__ __noinline__ void leave(unsigned* out) { *out = total; asm volatile("exit;"); }
__global__ void add(unsigned* out) { total += step; leave(out); }
__global__ void keep(unsigned* out) { kept = &total; *out = total + step; }
)"}});
  const auto serial_row = [&](const std::string& kernel) {
    write_files({{folder.path() / "mix.yaml", fmt::format(R"(
sources: [k.cu]
symbols: {{step: {{type: u32, init: 3}}, total: {{type: u32, init: 4}}}}
buffers: {{out: {{type: u32, size: 1, expect: 7}}}}
tasks: [{{kernel: {}, grid: 1, block: 1, args: [out]}}]
)",
                                                          kernel)}});
    const Outcome outcome =
        fatkernel("run mix.yaml --strategy serial --set-ups 2 --max-seconds 0 -o out");
    EXPECT_EQ(outcome.exit_code, 0) << outcome.out << outcome.err;
    return read_results(folder.path() / "out").tables.at(mixes_table).at(0);
  };
  const Row moved = serial_row("add");
  EXPECT_EQ(moved.note, "");
  EXPECT_TRUE(moved.trace_overhead_pct) << "a block that exits in a function leaves a record";
  EXPECT_THAT(serial_row("keep").note, HasSubstr("no context of its own"));
}

TEST_F(OwnKernelsGpu, RunWritesTheSameFilesAsTheBuiltInMixes) {
  const Outcome outcome =
      fatkernel("run '" SOURCE_DIR "/examples/mixes/tutorial/mix.yaml' --set n=4096 --out out");
  ASSERT_EQ(outcome.exit_code, 0) << outcome.err;
  const std::vector<Row> rows = read_results(folder.path() / "out").tables.at(mixes_table);
  ASSERT_EQ(rows.size(), strategies().size());
  for (const Row& row : rows) {
    EXPECT_TRUE(row.status == Status::ok || row.strategy == "partitioned") << row.note;
  }
  EXPECT_TRUE(exists(folder.path() / "out/traces/mix.fat.warm.json"));
  EXPECT_EQ(fatkernel("export '" SOURCE_DIR "/examples/mixes/tutorial/mix.yaml' --set n=4096 "
                      "--plan out/plans/mix.auto.warm.json -o saved")
                .exit_code,
            0);
}

TEST_F(OwnKernelsGpu, ASweepHasARowForEachPointAndStrategy) {
  const Outcome outcome = fatkernel("run '" SOURCE_DIR
                                    "/examples/mixes/tutorial/mix.yaml' "
                                    "--sweep n=1024,65536 --strategy serial,fat --out out");
  ASSERT_EQ(outcome.exit_code, 0) << outcome.err;
  const std::vector<Row> rows = read_results(folder.path() / "out").tables.at("sweeps");
  ASSERT_EQ(rows.size(), 4);
  EXPECT_EQ(rows.back().params, "n=65536");
  EXPECT_EQ(rows.back().status, Status::ok);
}

TEST_F(OwnKernelsGpu, AWritePastTheEndIsAFault) {
  expect_fault(run_fault("write_past_end", "b"), "wrote to b[64], which is out of bounds");
}

TEST_F(OwnKernelsGpu, AnIllegalAddressIsAFault) {
  expect_fault(run_fault("write_through_null", "null"), "illegal memory access");
}

TEST_F(OwnKernelsGpu, AFailedAssertionIsAFault) {
  expect_fault(run_fault("fail_assertion", "b"), "assert");
}

TEST_F(OwnKernelsGpu, AKernelThatNeverEndsIsAFault) {
  expect_fault(run_fault("never_end", "b"), "--timeout");
}

TEST_F(OwnKernelsGpu, NondeterminismIsNamedAndNotBlamedOnFusion) {
  const Outcome outcome = run_fault("read_clock", "wide");
  EXPECT_EQ(outcome.exit_code, 1);
  EXPECT_THAT(outcome.out, HasSubstr("task culprit: wide[0]"));
  EXPECT_THAT(outcome.out, HasSubstr("nondeterministic"));
}

TEST_F(OwnKernelsGpu, AWriteOutsideATasksRangeNamesTheTask) {
  const Outcome outcome = run("faults.cu", R"(
buffers: {a: {type: u32, size: 99}}
tasks: [{name: culprit, kernel: write_past_end, grid: 1, block: 32,
         args: [{buffer: a, size: 32}, 32]}])");
  EXPECT_EQ(outcome.exit_code, 1);
  EXPECT_THAT(outcome.out, HasSubstr("a[32] is 32"));
  EXPECT_THAT(outcome.out, HasSubstr("task culprit wrote it"));
}

TEST_F(OwnKernelsGpu, ExpectIsHonouredWithinItsTolerance) {
  const auto expecting = [&](const char* keys) {
    return run("faults.cu", fmt::format(R"(
buffers: {{a: {{type: u32, size: 3, {}}}}}
tasks: [{{kernel: write_past_end, grid: 1, block: 2, args: [a, 2]}}])",
                                        keys));
  };
  EXPECT_EQ(expecting("expect: [0, 1, 2]").exit_code, 0);
  EXPECT_EQ(expecting("expect: [0, 1, 3], atol: 1").exit_code, 0);
  const Outcome wrong = expecting("expect: [0, 1, 3]");
  EXPECT_EQ(wrong.exit_code, 1);
  EXPECT_THAT(wrong.out, HasSubstr("a[2] is 2, but `expect` gives 3"));
}

TEST_F(OwnKernelsGpu, OutputsThatProveNothingGetAWarning) {
  write_files({{folder.path() / "weigh.cu", R"(
__constant__ float weight;
__global__ void weigh(const float* x, float* y, int n) {
  if (threadIdx.x < n) y[threadIdx.x] = weight * x[threadIdx.x];
})"}});
  const Outcome outcome = run((folder.path() / "weigh.cu").string(), R"(
buffers:
  x: {type: f32, size: 32, init: random}
  unset: {type: f32, size: 32}
  zeros: {type: f32, size: 32}
  nans: {type: f32, size: 32}
  idle: {type: f32, size: 32}
tasks:
  - {kernel: weigh, grid: 1, block: 32, args: [x, zeros, 32]}
  - {kernel: weigh, grid: 1, block: 32, args: [unset, nans, 32]}
  - {kernel: weigh, grid: 1, block: 32, args: [x, idle, 0]})");
  EXPECT_EQ(outcome.exit_code, 0) << outcome.err;
  EXPECT_THAT(outcome.err, HasSubstr("zeros is all zero"));
  EXPECT_THAT(outcome.err, HasSubstr("nans is all NaN"));
  EXPECT_THAT(outcome.err, HasSubstr("idle is untouched"));
}

TEST_F(OwnKernelsGpu, KernelsCompiledForDebuggingRunUnfused) {
  const Outcome outcome = run("faults.cu", R"(
nvcc_flags: [-G]
buffers: {a: {type: u32, size: 66}}
tasks: [{kernel: write_past_end, repeat: {i: 2}, grid: 1, block: 32,
         args: [{buffer: a, offset: 33 * i, size: 33}, 32]}])");
  EXPECT_EQ(outcome.exit_code, 0) << outcome.out << outcome.err;
  EXPECT_THAT(outcome.out, HasSubstr("compiled with -G"));
}

TEST_F(OwnKernelsGpu, ExportedCodeTakesNewPointersScalarsAndSymbolsAtRunTime) {
  write_files({{folder.path() / "k.cu", R"(
__constant__ int weight;
__device__ int bias;
__global__ void weigh(int* y, int factor) { y[threadIdx.x] = weight * factor; }
__global__ void shift(int* y) { y[threadIdx.x] = bias++; })"},
               {folder.path() / "mix.yaml", R"(
sources: [k.cu]
buffers: {a: {type: i32, size: 1}, b: {type: i32, size: 1}}
symbols: {weight: {type: i32, init: 2}, bias: {type: i32, init: 5}}
tasks:
  - {kernel: weigh, grid: 1, block: 1, args: [a, 3]}
  - {kernel: shift, grid: 1, block: 1, args: [b]})"},
               {folder.path() / "main.cu", R"(
#include <cstdio>
#include "code/mix.hpp"
int main() {
  int* y = nullptr;
  cudaMallocManaged(&y, 10 * sizeof(int));
  mix::Arguments arguments;
  const auto point_at = [&](int i) { arguments.a = y + i, arguments.b = y + i + 1; };
  point_at(0);
  mix::Plan plan(arguments);
  plan.launch(nullptr);
  const int weight = 7, bias = 40;
  plan.set_weight(&weight, nullptr);
  plan.set_bias(&bias, nullptr);
  arguments.weigh_1 = 10;
  point_at(2);
  plan.update(arguments, nullptr);
  plan.launch(nullptr);
  point_at(4);
  plan.update(arguments, nullptr);
  plan.launch_serial(nullptr);
  for (const int i : {6, 8}) {
    arguments.weigh_1 = i;
    point_at(i);
    plan.update_async(arguments, nullptr);
    plan.launch(nullptr);
  }
  cudaDeviceSynchronize();
  for (int i = 0; i < 10; ++i) std::printf("%d ", y[i]);
})"}});
  const Outcome exported = fatkernel("export mix.yaml --strategy fat -o code");
  ASSERT_EQ(exported.exit_code, 0) << exported.err;
  ASSERT_THAT(exported.out, HasSubstr("Fused 1 shift, 1 weigh"));
  const Outcome outcome = folder.run("nvcc code/mix.cu main.cu -o main && ./main");
  EXPECT_EQ(outcome.out, "6 5 70 40 70 41 42 42 56 43 ") << outcome.err;
}

class ExportGpu : public OwnKernelsGpu, public testing::WithParamInterface<const char*> {};

/// The self-test also launches the plan inside a capture of its own.
TEST_P(ExportGpu, TheSelfTestPassesWhenBuiltByNvccAlone) {
  const Outcome exported =
      fatkernel(fmt::format("export '{}'/{} -o code --name plan --tune-seconds 0.5",
                            corpus_folder().string(), GetParam()));
  ASSERT_EQ(exported.exit_code, 0) << exported.out << exported.err;
  const Outcome tested = folder.run("cd code && nvcc plan.cu plan_test.cu -o test && ./test");
  EXPECT_EQ(tested.exit_code, 0) << tested.out << tested.err;
  EXPECT_THAT(tested.out, HasSubstr("plan gpu_us"));
}

INSTANTIATE_TEST_SUITE_P(Corpus, ExportGpu,
                         testing::Values("fusable.yaml --strategy fat",
                                         "chains.yaml --strategy auto",
                                         "chains.yaml --strategy persistent",
                                         "unfusable.yaml --strategy streams"));

}  // namespace
}  // namespace fatkernel::test
