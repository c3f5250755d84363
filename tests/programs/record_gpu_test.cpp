// `fatkernel record` on tests/record/scenes.cu and the examples, and then `run` and `export`.

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "harness/report/result_folder.hpp"
#include "tests/support/corpus.hpp"
#include "tests/support/gpu_test.hpp"
#include "tests/support/scratch_folder.hpp"

namespace fatkernel::test {
namespace {

class RecordGpu : public GpuTest {
 protected:
  static std::string scene(const std::string& name) {
    return fmt::format("'{}/tests/scenes' {}", BUILD_DIR, name);
  }

  [[nodiscard]] Outcome record(const std::string& flags, const std::string& program) const {
    return folder.run(fmt::format("fatkernel record -o step {} -- {}", flags, program));
  }

  [[nodiscard]] Outcome on_recording(const std::string& verb, const std::string& flags) const {
    return folder.run(
        fmt::format("FATKERNEL_CACHE_DIR='{}' fatkernel {} step/mix.yaml --tune-seconds 0.2 "
                    "--max-seconds 0.01 {}",
                    test_cache().folder.string(), verb, flags));
  }

  /// Returns what `run` printed.
  [[nodiscard]] std::string expect_replayed() const {
    const Outcome outcome = on_recording("run", "--out results");
    EXPECT_EQ(outcome.exit_code, 0) << outcome.out << outcome.err;
    const std::vector<Row> rows = read_results(folder.path() / "results").tables.at(mixes_table);
    EXPECT_EQ(rows.front().strategy, "original");
    for (const Row& row : rows)
      EXPECT_TRUE(row.status == Status::ok || row.strategy == "partitioned") << row.note;
    return outcome.out;
  }

  void expect_unchanged(const Outcome& recorded, const std::string& name, int code) const {
    EXPECT_EQ(recorded.exit_code, code) << recorded.err;
    EXPECT_EQ(recorded.out, folder.run(scene(name)).out);
  }

  ScratchFolder folder;
};

struct RecordedScene {
  const char* name;
  const char* flags;
  const char* said;     ///< By `record`.
  const char* written;  ///< In the mix file.
};

class RecordedSceneGpu : public RecordGpu, public testing::WithParamInterface<RecordedScene> {};

TEST_P(RecordedSceneGpu, IsUnchangedAndReplaysToItsOwnOutputsEveryWay) {
  const auto [name, flags, said, written] = GetParam();
  const Outcome recorded = record(flags, scene(name));
  expect_unchanged(recorded, name, 0);
  EXPECT_THAT(recorded.err, testing::HasSubstr(said));
  EXPECT_THAT(read_file(folder.path() / "step/mix.yaml"), testing::HasSubstr(written));
  EXPECT_THAT(expect_replayed(), testing::HasSubstr("In the program's own order"));
}

constexpr RecordedScene recorded_scenes[] = {
    {"pool", "", "a step of 9 calls", "28672]]"},
    {"streams", "--profiler-range --skip 2", "3 launches of 2 kernels, 2 copies",
     "stream: 0, after: [1, 2]"},
    {"host_reads", "--launches 4 --skip 4", "launches 5 to 8", "host_wait: \"cudaMemcpy\""},
    {"pointers", "--nvtx step --skip 1", "5 launches of 5 kernels", "expect_pointers"},
    {"symbols", "--steps 2", "6 launches of 3 kernels, 2 copies", "managed: true"},
    {"several_threads", "--nvtx step", "16 launches", "stream: 3"},
    {"driver", "--nvtx step --skip 1", "1 memset", "0.ptx"},
    {"attributes", "--nvtx step", "4 launches", "cooperative: true"},
    {"graph", "--graph --skip 2", "graph launch 3: 3 launches", "graph: true"},
    {"updated_graph", "--graph --skip 2", "1 launch of 1 kernel, 1 copy", "after: [0]"},
    {"shared_with_host", "--nvtx step --skip 1", "2 launches of 1 kernel, 2 copies", "host_write"},
    {"allocations", "--nvtx step --skip 1", "4 launches of 2 kernels, 3 copies", "continues"},
    {"indices", "--nvtx step --skip 1", "2 launches", "init_pointers"},
    {"atomics", "--steps 1", "1 launch", "compare_as: f32"},
    {"once", "", "no step was seen to repeat: 4 launches", "cudaDeviceSynchronize"}};
INSTANTIATE_TEST_SUITE_P(, RecordedSceneGpu, testing::ValuesIn(recorded_scenes),
                         [](const auto& one) { return std::string(one.param.name); });

TEST_F(RecordGpu, NamesWhatCannotBeRecordedAndLetsTheProgramFinish) {
  for (const auto& [name, flags, cause] : std::vector<std::array<std::string, 3>>{
           {"no_launch", "", "no kernel launches"},
           {"texture", "", "texture"},
           {"ipc", "", "IPC"},
           {"gated", "--timeout 0.5", "may be waiting for the host"},
           {"pool", "--max-memory 0.00001", "--max-memory"},
           {"pool", "--nvtx other", "no NVTX ranges named \"other\""},
           {"crash", "", "signal 6"}}) {
    const Outcome recorded = record(flags, scene(name));
    expect_unchanged(recorded, name, name == "crash" ? 134 : 2);
    EXPECT_THAT(recorded.err, testing::HasSubstr(cause));
    EXPECT_EQ(folder.run("ls -A | grep -v core").out, "") << name;
  }
}

TEST_F(RecordGpu, HoldsAReplayToWhatTheProgramComputed) {
  ASSERT_EQ(record("--nvtx step", scene("pool")).exit_code, 0);
  ASSERT_EQ(folder.run("printf x | dd of=$(ls step/memory/*.expect.bin) bs=1 seek=400 conv=notrunc")
                .exit_code,
            0);
  const Outcome outcome = on_recording("run", "");
  EXPECT_EQ(outcome.exit_code, 1);
  EXPECT_THAT(outcome.out, testing::HasSubstr("scale_arg0[100]"));
  EXPECT_THAT(outcome.out, testing::HasSubstr("does not give what the program computed"));
}

TEST_F(RecordGpu, HoldsAnIntegerExactlyBesideSumsThatVary) {
  ASSERT_EQ(record("--steps 8", scene("atomics")).exit_code, 0);
  ASSERT_EQ(folder.run("printf x | dd of=$(ls step/memory/*.expect.bin) bs=1 seek=32 conv=notrunc")
                .exit_code,
            0);
  EXPECT_THAT(on_recording("run", "").out, testing::HasSubstr("sum_arg0[8]"));
}

TEST_F(RecordGpu, ExportsCodeThatPassesItsSelfTest) {
  for (const char* name : {"pointers", "attributes", "symbols"}) {
    ASSERT_EQ(record("--nvtx step --skip 1", scene(name)).exit_code, 0);
    const Outcome exported = on_recording("export", "--name step -o code");
    ASSERT_EQ(exported.exit_code, 0) << exported.err;
    const Outcome tested = folder.run("cd code && nvcc step.cu step_test.cu -o test && ./test");
    EXPECT_THAT(tested.out, testing::HasSubstr("verified against the serial launches"))
        << name << tested.err;
  }
}

TEST_F(RecordGpu, TakesTheTutorialsProgramToAReport) {
  ASSERT_EQ(folder.run("nvcc '" SOURCE_DIR "/examples/mixes/tutorial/scale.cu' -o scale").exit_code,
            0);
  EXPECT_THAT(record("", "./scale").err, testing::HasSubstr("9 launches of 2 kernels"));
  EXPECT_THAT(expect_replayed(), testing::HasSubstr("7 of 8 edges are not needed"));
  EXPECT_EQ(folder.run("fatkernel report results").exit_code, 0);
}

}  // namespace
}  // namespace fatkernel::test
