#include "harness/report/export/export.hpp"

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include <gmock/gmock.h>

#include "harness/model/errors.hpp"
#include "tests/support/scratch_folder.hpp"
#include "tests/support/throws.hpp"

namespace fatkernel {
namespace {

using testing::HasSubstr;

constexpr const char* awkward_mix = R"(
sources: [kernels.ptx]
params: {least: -9223372036854775807 - 1}
buffers:
  std: {type: f32, size: 24, init: random}
  class: {type: f32, size: 24, rtol: 1.0e-5}
  größe: {type: f32, size: 24, memory: pinned}
  a_b: {type: f16, size: 3, init: [1, 2, 3]}
  a-b: {type: f32, size: 5, init: iota}
  Arguments: {type: bf16, size: 1}
symbols:
  weights: {type: f32, init: [1, 2, 3]}
tasks:
  - {name: zero, fill: {buffer: a_b, value: 0}}
  - {name: threes, fill: {buffer: a-b, value: 3}}
  - name: scale<float>
    kernel: scale
    repeat: {v: 3}
    grid: v + 1
    block: 1
    args:
      - {buffer: std, offset: v * 8, size: 8}
      - {buffer: class, offset: v * 8, size: 8}
      - v + 10
  - {name: download, copy: {from: class, to: größe}}
  - name: count
    kernel: count
    grid: max(least, 1)
    block: 1
    args: [{i64: least}, 1.0e-45, 1.0e+308, {f16: 0.1}]
)";

constexpr const char* hostile_text =
    "=scale<float>, </script> %s%n {} '\xff */ \" )\" @name@ ?\?/\r#error injected\n#error "
    "injected \\";

Plan three_lanes(bool as_graph) {
  return {hostile_text,
          {{.tasks = {0}, .lane = 1},
           {.tasks = {1}, .lane = 2},
           {.tasks = {2, 3}},
           {.tasks = {4},
            .start = Start::early,
            .urgent = true,
            .prefetch = true,
            .carve_out_pct = 50,
            .min_shared_bytes = 60'000},
           {.tasks = {5}, .lane = 1, .after = {3}},
           {.tasks = {6}, .lane = 2}},
          as_graph};
}

class Export : public testing::Test {
 protected:
  Export() {
    write_files(
        {{folder.path() / "mix.yaml", awkward_mix},
         {folder.path() / "kernels.ptx", read_file(SOURCE_DIR "/tests/export/kernels.ptx")}});
    file = load_mix_file(folder.path() / "mix.yaml", {.device = device});
    file.mix.buffers[5].name = hostile_text;
    file.entries.back().name = hostile_text;
    program = std::make_unique<PtxProgram>(file.kernels, device, DiskCache());
  }

  [[nodiscard]] Exported exported(const Plan& plan, const std::string& name) const {
    return export_plan({file, *program, device, plan, name, "auto", hostile_text});
  }

  void write(const Plan& plan, const std::string& name) const {
    write_export(folder.path(), exported(plan, name));
  }

  /// Gives a buffer too much data for the self-test to hold, and returns that.
  std::string set_large_data(char byte) {
    Buffer& large = file.mix.buffers[4];
    large.size = 1 << 19;
    large.init = {Init::Kind::data, 0,
                  std::make_shared<const std::vector<std::byte>>(large.bytes(), std::byte(byte))};
    std::string data(large.bytes(), byte);
    return data;
  }

  [[nodiscard]] testing::AssertionResult builds(const std::string& arguments) const {
    const test::Outcome outcome = folder.run(
        "PATH=\"$PATH:/usr/local/cuda/bin\" \"${CUDACXX:-nvcc}\" -Werror all-warnings "
        "-Xcompiler -Wall,-Wextra,-Werror " +
        arguments);
    if (outcome.exit_code == 0) return testing::AssertionSuccess();
    return testing::AssertionFailure() << outcome.out << outcome.err;
  }

  test::ScratchFolder folder;
  DeviceSpec device = nominal_h100();
  MixFile file;
  std::unique_ptr<PtxProgram> program;
};

TEST_F(Export, TheSelfTestBuildsWithNvccAloneAndSaysWhenThereIsNoGpu) {
  write(three_lanes(true), "my mix");
  ASSERT_TRUE(builds("my_mix.cu my_mix_test.cu"));
  const test::Outcome outcome = folder.run("CUDA_VISIBLE_DEVICES=-1 ./a.out");
  EXPECT_EQ(outcome.exit_code, 3);
  EXPECT_THAT(outcome.err, HasSubstr("no usable GPU"));
}

TEST_F(Export, TheNamespaceIsNoKernelsOrVariablesName) {
  for (const std::string taken : {"scale", "weights"}) {
    EXPECT_EQ(exported(three_lanes(true), taken).sources.front().path, taken + "_mix.hpp");
  }
}

TEST_F(Export, TwoExportsInOneProgramMakeThePlansCalls) {
  write(three_lanes(false), "on_streams");
  write(three_lanes(true), "gamma");
  write_files(
      {{folder.path() / "user.cpp", read_file(SOURCE_DIR "/tests/export/fake_runtime.cpp.in")}});
  ASSERT_TRUE(builds("user.cpp on_streams.cu gamma_mix.cu -Xlinker --allow-multiple-definition"));
  const test::Outcome outcome = folder.run("./a.out");
  EXPECT_EQ(outcome.exit_code, 0) << outcome.err;
  // A launch is <blocks, shared bytes, attributes>, and a range is address+bytes.
  EXPECT_EQ(outcome.out, R"(on_streams: buffer gr_e is null, after making 0 streams
on_streams: buffer gr_e is not aligned to 4 bytes, after making 0 streams
on_streams: buffer class_ overlaps buffer gr_e, and a task writes to class_, after making 0 streams
on_streams: buffer gr_e overlaps buffer std, and a task writes to gr_e, after making 0 streams
on_streams: scalar scale_float_script_s_n_name_error_injected_error_injected_0 is fixed, since the export's grids, sizes or offsets go with it; export again to change it, after making 0 streams
stream 0: record 1
stream 3: wait 1
stream 3: memset 4000+6 0
stream 4: wait 1
stream 4: <1 0 0> fill 5000 5 3
stream 0: <3 0 0> fused (1024 2000 10) (1056 2032 50)
stream 0: <3 60000 3> scale (1088 2064 12) prefetch 1088+32
stream 0: record 2
stream 3: wait 2
stream 3: copy 2000 3000+96
stream 3: record 3
stream 4: <1 0 0> count -9223372036854775808
stream 4: record 4
stream 0: wait 3
stream 0: wait 4
serial
stream 0: memset 4000+6 0
stream 0: <1 0 0> fill 5000 5 3
stream 0: <1 0 0> scale (1024 2000 10)
stream 0: <2 0 0> scale (1056 2032 50)
stream 0: <3 0 0> scale (1088 2064 12)
stream 0: copy 2000 3000+96
stream 0: <1 0 0> count -9223372036854775808
an update of a fixed scalar is refused
weights 2 2
weights 5 5
captured, with an input that cannot be prefetched
node 1: the user's after
node 2: memset 4000+6 after 1
node 3: <1 0> fill 5000 5 3 after 1
node 4: <3 0> fused (1028 2000 10) (1060 2032 50) after 1
node 5: <3 60000> scale (1092 2064 12) prefetch 0+32 after
  priority
  carve-out
  edge from 4, port 1, type 1
node 6: copy 2000 3000+96 after 2 5
node 7: <1 0> count -9223372036854775808 after 3
node 8: the user's after 6 7
with priorities
patch scale (1088 2064 7) prefetch 1088+32
patch copy 2000 3100
stream 0: graph
)");
}

TEST_F(Export, LargeDataGoesInAFileOfItsOwnWhichTheNextExportReplaces) {
  for (const char byte : {'x', 'x', 'y'}) {
    const std::string data = set_large_data(byte);
    write(three_lanes(false), "mix");
    EXPECT_TRUE(read_file(folder.path() / "mix.a_b_2.bin") == data);
  }
  EXPECT_THAT(read_file(folder.path() / "mix_test.cu"), HasSubstr("\"mix.a_b_2.bin\""));
}

TEST_F(Export, NoDataFileOfTheUsersIsReplaced) {
  const auto path = folder.path() / "mix.a_b_2.bin";
  const auto expect_kept = [&](const std::string& contents) {
    EXPECT_THAT([&] { write(three_lanes(false), "mix"); },
                test::throws<InputError>("mix.a_b_2.bin, which no export wrote"));
    EXPECT_TRUE(read_file(path) == contents);
  };
  const std::string input = set_large_data('x');
  write_files({{path, "mine"}});
  expect_kept("mine");
  EXPECT_FALSE(std::filesystem::exists(folder.path() / "mix.hpp"));

  write_files({{path, input}});  // The mix's own input does not become the export's.
  write(three_lanes(false), "mix");
  std::string edited = set_large_data('y');
  expect_kept(input);

  std::filesystem::remove(path);
  write(three_lanes(false), "mix");
  edited.back() = 'z';
  write_files({{path, edited}});
  expect_kept(edited);
}

TEST_F(Export, RefusesPartitions) {
  Plan plan = three_lanes(false);
  plan.partition_sms = {8, 8};
  EXPECT_THAT([&] { (void)exported(plan, "mix"); }, test::throws<InputError>("SM partitions"));
}

}  // namespace
}  // namespace fatkernel
