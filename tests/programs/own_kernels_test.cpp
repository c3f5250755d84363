// `fatkernel check`, `run` and `export`, as a user without a GPU meets them. Any GPU is hidden.
#include <fmt/core.h>
#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "harness/store/files.hpp"
#include "tests/support/scratch_folder.hpp"

namespace fatkernel::test {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;
using testing::HasSubstr;

constexpr const char* ptx_header = ".version 8.0\n.target sm_90\n.address_size 64\n";

/// `mark` writes its one operand, and `relay` reads its first and writes its second.
constexpr const char* two_kernels = R"(
.visible .entry mark(.param .u64 mark_to) {
  .reg .b32 %r<2>;
  .reg .b64 %rd<3>;
  ld.param.u64 %rd1, [mark_to];
  cvta.to.global.u64 %rd2, %rd1;
  mov.u32 %r1, %ntid.x;
  st.global.u32 [%rd2], %r1;
  ret;
}
.visible .entry relay(.param .u64 relay_from, .param .u64 relay_to) {
  .reg .b32 %r<2>;
  .reg .b64 %rd<5>;
  ld.param.u64 %rd1, [relay_from];
  ld.param.u64 %rd2, [relay_to];
  cvta.to.global.u64 %rd3, %rd1;
  cvta.to.global.u64 %rd4, %rd2;
  ld.global.v4.u32 {%r1, _, _, _}, [%rd3];
  st.global.u32 [%rd4], %r1;
  ret;
}
)";

constexpr const char* mix_text = R"(sources: [kernels.ptx]
params: {n: 2}
buffers:
  x: {type: u32, size: 4}
  y: {type: u32, size: 1}
tasks:
  - name: first
    kernel: mark
    repeat: {i: n}
    grid: 1
    block: 32
    args: [{buffer: x, offset: i, size: 1}]
  - name: second
    kernel: relay
    grid: 1
    block: 64
    shared: 512
    args: [x, y]
  - name: wipe
    fill: {buffer: y, value: 0}
)";

/// A kernel that holds 100 loaded values at once.
std::string hungry_kernel() {
  std::string loads;
  std::string stores;
  for (int i = 0; i < 100; ++i) {
    loads += fmt::format("ld.volatile.global.u32 %r{}, [%rd1+{}];\n", i, 4 * i);
    stores += fmt::format("st.volatile.global.u32 [%rd1+{}], %r{};\n", 4 * i, 99 - i);
  }
  return fmt::format(
      ".visible .entry hungry(.param .u64 data) {{\n.reg .b32 %r<100>;\n.reg .b64 %rd<2>;\n"
      "ld.param.u64 %rd1, [data];\n{}{}ret;\n}}\n",
      loads, stores);
}

class OwnKernels : public testing::Test {
 protected:
  OwnKernels() {
    write("kernels.ptx", std::string(ptx_header) + two_kernels);
    write("mix.yaml", mix_text);
  }

  void write(const std::string& name, const std::string& contents) const {
    write_files({{scratch.path() / name, contents}});
  }
  [[nodiscard]] Outcome run(const std::string& command) const {
    return scratch.run("export CUDA_VISIBLE_DEVICES=-1 FATKERNEL_CACHE_DIR=\"$PWD/cache\"; " +
                       command);
  }
  void expect_bad_input(const std::string& command, const std::string& message) const {
    const Outcome outcome = run(command);
    EXPECT_EQ(outcome.exit_code, 2) << command;
    EXPECT_THAT(outcome.err, HasSubstr(message)) << command;
    EXPECT_EQ(outcome.out, "") << command;
  }
  [[nodiscard]] bool has(const std::string& name) const {
    return fs::exists(scratch.path() / name);
  }

  ScratchFolder scratch;
};

TEST_F(OwnKernels, CheckShowsEntriesEdgesAndLaunches) {
  const Outcome outcome = run("fatkernel check mix.yaml");
  EXPECT_EQ(outcome.exit_code, 0) << outcome.err;
  EXPECT_THAT(outcome.err, HasSubstr("planning for a nominal H100"));
  EXPECT_THAT(outcome.out,
              testing::ContainsRegex("\nsecond +relay +13 +1 +1 +64  first \\(2 edges\\)\n"));
  EXPECT_THAT(outcome.out, HasSubstr("fat makes 2 kernel launches in place of 3"));
}

TEST_F(OwnKernels, CheckPrintsJsonAndNothingElse) {
  const Outcome outcome = run("fatkernel check --set n=3 mix.yaml --json");
  ASSERT_EQ(outcome.exit_code, 0) << outcome.err;
  const Json json = Json::parse(outcome.out);
  ASSERT_EQ(json["tasks"].size(), 5U);
  EXPECT_EQ(json["tasks"][2]["name"], "first[2]");
  EXPECT_EQ(json["tasks"][3]["kernel"], "relay");
  EXPECT_GT(json["tasks"][3]["registers"], 0);
  EXPECT_EQ(json["tasks"][3]["shared_bytes"], 512);
  EXPECT_EQ(json["tasks"][3]["fusable"], true);
  EXPECT_EQ(json["tasks"][4]["fusable"], false);
  EXPECT_EQ(json["edges"], Json::parse("[[0, 3], [1, 3], [2, 3], [3, 4]]"));
  EXPECT_EQ(json["launches"], 2);
}

TEST_F(OwnKernels, RunningAGoodFileExitsWithThreeAndWritesNothing) {
  for (const std::string flags : {"", "--sweep n=1,4 --strategy fat,graph", "--partition mark=8"}) {
    const Outcome outcome = run(fmt::format("fatkernel run {} mix.yaml --out results", flags));
    EXPECT_EQ(outcome.exit_code, 3) << flags;
    EXPECT_THAT(outcome.err, HasSubstr("no usable GPU"));
    EXPECT_FALSE(has("results"));
  }
}

TEST_F(OwnKernels, EveryVerbRefusesABadFileOrSetting) {
  write("hungry.ptx", ptx_header + hungry_kernel());
  write("hungry.yaml",
        "sources: [hungry.ptx]\nbuffers: {x: {type: u32, size: 100, init: 0}}\ntasks:\n"
        "  - {name: big, kernel: hungry, grid: 1, block: 1024, args: [x]}\n");
  for (const char* verb : {"check", "run", "export"}) {
    const std::string command = fmt::format("fatkernel {} ", verb);
    expect_bad_input(command, "FILE");
    expect_bad_input(command + "none.yaml", "none.yaml");
    expect_bad_input(command + "mix.yaml --set n", "--set n: write it as NAME=VALUE");
    expect_bad_input(command + "mix.yaml --set nosuch=1", "nosuch");
    expect_bad_input(command + "mix.yaml --set n=5", "mix.yaml:");
    expect_bad_input(command + "hungry.yaml", "hungry.yaml:4: task big cannot be launched");
  }
}

TEST_F(OwnKernels, AGridThatSynchronisesIsNotFusedAndMustFitAtOnce) {
  write("sync.cu",
        "#include <cooperative_groups.h>\n"
        "__global__ void meet() { cooperative_groups::this_grid().sync(); }\n");
  write("sync.yaml",
        "sources: [sync.cu]\nparams: {n: 264}\ntasks:\n"
        "  - {name: all, kernel: meet, grid: n, block: 1024, args: []}\n");
  EXPECT_THAT(run("fatkernel check sync.yaml").out,
              testing::ContainsRegex("\nmeet +be fused +it synchronises the whole grid"));
  expect_bad_input("fatkernel check sync.yaml --set n=265", "265 blocks, and only 264 can run");
}

TEST_F(OwnKernels, RunChecksItsFlagsAndEveryPointBeforeLookingForAGpu) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"--sweep n=1,5,2", "(with n=5)"},
      {"--sweep n=1,,2", "a value is missing"},
      {"--sweep nosuch=1,2", "nosuch"},
      {"--sweep n=1,2 --set n=3", "a --set has that name too"},
      {"--sweep n=1,2 --out results --raw-traces", "--raw-traces"},
      {"--strategy fat,fast", "there is no \"fast\"; there are serial, streams"},
      {"--partition triad=8", "no task or kernel \"triad\"; their kernels are mark, relay"},
      {"--partition mark=8 --strategy fat", "leaves out `partitioned`"},
      {"--plan '" SOURCE_DIR "/results/h100/plans/skew.auto.warm.json'", "does not fit mix"},
      {"--timeout 0", "--timeout"},
      {"--out mix.yaml", "cannot write mix.yaml/"}};
  for (const auto& [flags, message] : cases) {
    expect_bad_input("fatkernel run mix.yaml " + flags, message);
  }
}

TEST_F(OwnKernels, ExportWritesAModelledPlanAndSaysSo) {
  const Outcome outcome = run("fatkernel export mix.yaml");
  ASSERT_EQ(outcome.exit_code, 0) << outcome.err;
  EXPECT_THAT(outcome.out, testing::StartsWith("Exported auto ("));
  EXPECT_THAT(outcome.out, HasSubstr("only modelled, for a nominal H100, and unverified"));
  EXPECT_TRUE(has("mix_export/mix.hpp"));

  EXPECT_THAT(run("fatkernel export mix.yaml --strategy fat --name step -o 'a b/c'").out,
              testing::StartsWith("Exported fat ("));
  EXPECT_TRUE(has("a b/c/step.hpp"));
  EXPECT_EQ(run("fatkernel export mix.yaml --name step -o 'a b/c'").exit_code, 0);
}

TEST_F(OwnKernels, TwoExportsOfOneMixAreAlike) {
  for (const char* strategy : {"fat", "persistent"}) {
    const Outcome outcome = run(fmt::format(
        "for i in 1 2; do rm -rf cache; MALLOC_PERTURB_=$i fatkernel export mix.yaml --strategy {} "
        "-o $i || exit; done; diff -r 1 2",
        strategy));
    EXPECT_EQ(outcome.exit_code, 0) << outcome.out << outcome.err;
  }
}

TEST_F(OwnKernels, NoFmadHoldsInAllOfAnExportsCode) {
  write("half.cu",
        "#include <cuda_fp16.h>\n"
        "__global__ void axpy(__half* y, __half a) { y[0] = a * y[1] + y[2]; }\n");
  const auto export_with = [&](const std::string& flags) {
    write("half.yaml", fmt::format(R"(sources: half.cu
nvcc_flags: [{}]
buffers: {{y: {{type: f16, size: 3, init: 1}}}}
tasks: [{{kernel: axpy, repeat: {{i: 2}}, grid: 1, block: 1, args: [y, 2]}}])",
                                   flags));
    const Outcome outcome = run("fatkernel export half.yaml --strategy persistent");
    EXPECT_EQ(outcome.exit_code, 0) << outcome.err;
    return read_file(scratch.path() / "half_export/half_mix.cu");
  };
  const auto cubins_of = [](const std::string& source) {
    std::vector<std::string> cubins;
    for (std::size_t at = 0; (at = source.find("char cubin_", at + 1)) != std::string::npos;) {
      cubins.push_back(source.substr(at, source.find("char ptx_", at) - at));
    }
    return cubins;
  };
  const std::string contracted = export_with("");
  const std::string apart = export_with("-fmad=false");
  EXPECT_TRUE(contracted.find("mul.f16") != std::string::npos);
  EXPECT_TRUE(apart.find("mul.f16") == std::string::npos);
  EXPECT_TRUE(apart.find("mul.rn.f16") != std::string::npos);
  ASSERT_EQ(cubins_of(apart).size(), 2);
  EXPECT_TRUE(cubins_of(apart) == cubins_of(export_with("-Xptxas=--fmad=false")));
  EXPECT_TRUE(cubins_of(apart) != cubins_of(contracted));
}

TEST_F(OwnKernels, ExportRefusesWhatItCannotDoAndWritesNothing) {
  expect_bad_input("fatkernel export mix.yaml --strategy partitioned", "only the CUDA runtime");
  expect_bad_input("fatkernel export mix.yaml --strategy fast", "there is no \"fast\"");
  expect_bad_input("fatkernel export mix.yaml --strategy fat --plan p.json", "excludes");
  expect_bad_input("fatkernel export mix.yaml -o kernels.ptx", "cannot write kernels.ptx/");
  EXPECT_FALSE(has("mix_export"));
  write("mix.hpp", mix_text);
  expect_bad_input("fatkernel export mix.hpp -o .", "would overwrite ./mix.hpp");
  write("app.cu", "int main() {}");
  expect_bad_input("fatkernel export mix.yaml -o . --name app", "./app.cu, which no export wrote");
  expect_bad_input("fatkernel init kernels.ptx -Iinclude", "flags for nvcc go after --");
}

TEST_F(OwnKernels, EachVerbsHelpHasExamples) {
  for (const char* verb : {"check", "run", "export", "show"}) {
    const Outcome outcome = run(fmt::format("fatkernel {} --help", verb));
    EXPECT_EQ(outcome.exit_code, 0);
    EXPECT_THAT(outcome.out, HasSubstr(fmt::format("fatkernel {} ", verb)));
    EXPECT_THAT(outcome.out, HasSubstr("Examples:"));
    EXPECT_EQ(run(fmt::format("fatkernel help {}", verb)).out, outcome.out);
  }
}

}  // namespace
}  // namespace fatkernel::test
