#include "harness/toolchain/rounding.hpp"

#include <algorithm>

#include <gmock/gmock.h>

#include "harness/plan/splitting.hpp"
#include "tests/ptx/kernel_text.hpp"
#include "tests/support/corpus.hpp"
#include "tests/support/random_expressions.hpp"
#include "tests/support/scratch_folder.hpp"

namespace fatkernel::test {
namespace {

/// A kernel that loads x, y and z, runs `code`, and stores d.
std::string arithmetic(const std::string& code) {
  return kernel_text(
      ".reg .f32 x, y, z, d, e, f; ld.global.f32 x, [%rd1]; ld.global.f32 y, [%rd1+4];"
      "ld.global.f32 z, [%rd1+8];" +
      code + "st.global.f32 [%rd2], d;");
}

PtxProgram program_of(const std::string& code, std::optional<OriginalBuild> build = {}) {
  const auto module = std::make_shared<const ptx::Module>(ptx::parse("k.ptx", arithmetic(code)));
  return {{{module}, {{"k", {0, "k", std::move(build)}}}}, nominal_h100(), test_cache()};
}

std::size_t count_fused(const PtxProgram& program) {
  return std::ranges::count_if(program.facts("k").functions[0]->body,
                               [](const ptx::Statement& statement) { return statement.is("fma"); });
}

bool leaves_a_choice(const ptx::Module& module, const std::string& entry) {
  return ptx::has_open_rounding(ptx::examine(module, *module.function(entry)));
}

TEST(Rounding, WhatPtxasWouldFuseIsWrittenOutAndNothingElse) {
  for (const auto& [code, fused] : {
           std::pair("mul.f32 e, x, y; add.f32 d, e, z;", 1),
           {"mul.f32 e, x, y; mul.f32 f, x, z; sub.f32 d, e, f;", 1},
           {"mul.f32 e, x, y; neg.f32 f, e; add.f32 d, z, f;", 1},
           {"div.approx.f32 e, x, y; add.f32 d, e, z;", 1},
           {"div.approx.ftz.f32 e, x, y; add.ftz.f32 d, e, z;", 1},
           {"div.full.f32 e, x, y; add.f32 d, e, z;", 1},
           {"abs.f32 e, x; mul.f32 d, e, e;", 0},
           {"mul.rn.f32 e, x, y; add.f32 d, e, z;", 0},
           {"mul.f32 e, x, y; st.global.f32 [%rd2+4], e; add.f32 d, e, z;", 0},
           {"sub.f32 e, x, y; setp.lt.f32 %p1, e, 0f00000000; selp.f32 d, e, z, %p1;", 0},
       }) {
    const PtxProgram program = program_of(code);
    EXPECT_EQ(program.refusal("k"), "") << code;
    EXPECT_FALSE(ptx::has_open_rounding(program.facts("k"))) << code;
    EXPECT_EQ(count_fused(program), fused) << code;
  }
}

/// As in a layer norm, where each element has such a site.
TEST(Rounding, SubtractingAMeanIsGuessedAtOnceAndNoMoreTrialsAreMadeThanAllowed) {
  for (const std::string mean :
       {"mov.b32 f, 0f42800000; div.full.f32 e, x, f;", "mul.f32 e, x, 0f3C23D70A;"}) {
    const std::string code = mean + "sub.f32 y, y, e; sub.f32 z, z, e; mul.rn.f32 d, y, z;";
    const PtxProgram program = program_of(code, OriginalBuild{90, {}, true, 1});
    EXPECT_EQ(program.refusal("k"), "") << code;
    EXPECT_EQ(count_fused(program), 2) << code;
  }
  const OriginalBuild unfused{90, {"--fmad=false"}, true, 1};
  EXPECT_NE(program_of("mul.f32 e, x, y; add.f32 d, e, z;", unfused).refusal("k"), "");
}

TEST(Rounding, FollowsTheOriginalsBuild) {
  constexpr const char* code = "mul.f32 e, x, y; add.f32 d, e, z;";
  const PtxProgram unfused = program_of(code, OriginalBuild{90, {"--fmad=false"}});
  EXPECT_EQ(unfused.refusal("k"), "");
  EXPECT_EQ(count_fused(unfused), 0);

  const OriginalBuild foreign{.compute_capability = 90, .is_reproducible = false};
  EXPECT_THAT(program_of(code, foreign).refusal("k"), testing::HasSubstr("round differently"));
  EXPECT_EQ(program_of("fma.rn.f32 d, x, y, z;", foreign).refusal("k"), "");
}

/// ptxas makes one instruction of a product and its halving, which rounds once.
TEST(Rounding, AKernelWhoseChoicesCannotBeWrittenOutStaysAsItIs) {
  const PtxProgram program = program_of("mul.f32 e, x, y; mul.f32 d, e, 0f3F000000;");
  EXPECT_THAT(program.refusal("k"), testing::HasSubstr("round differently"));
  EXPECT_NE(program.traits("k").no_early_start, "");
  EXPECT_TRUE(program.traits("k").tracing_may_change_bits);
}

TEST(Rounding, SoDoesOneThatPtxasMergesDespiteItsModifiers) {
  EXPECT_THAT(
      program_of("div.approx.ftz.f32 e, x, y; mul.rn.ftz.f32 d, e, 0f3F000000;").refusal("k"),
      testing::HasSubstr("round differently"));
  EXPECT_EQ(program_of("div.approx.ftz.f32 e, x, y; mul.rn.ftz.f32 d, e, 0f40400000;").refusal("k"),
            "");
}

TEST(Rounding, ASavedPlanRunsSuchAKernelByItself) {
  const PtxProgram inexact = program_of("mul.f32 e, x, y; mul.f32 d, e, 0f3F000000;");
  const PtxProgram exact = program_of("mul.f32 d, x, y;");
  Mix mix;
  mix.tasks.assign(3, {.name = "k", .work = KernelLaunch{.kernel = "k"}});
  const Dependencies none(3);
  const DeviceSpec device = nominal_h100();
  const Plan saved{"",
                   {{.tasks = {0, 1}, .coarsening = 2}, {.tasks = {2}, .lane = 1, .after = {0}}}};
  EXPECT_EQ(with_exact_rounding(saved, {mix, none, device, exact}).steps, saved.steps);
  EXPECT_EQ(
      with_exact_rounding(saved, {mix, none, device, inexact}).steps,
      (std::vector<Step>{{.tasks = {0}}, {.tasks = {1}}, {.tasks = {2}, .lane = 1, .after = {1}}}));
}

class RandomExpressions : public testing::TestWithParam<bool> {};

TEST_P(RandomExpressions, NearlyAllStayFusableAndNoRewrittenFormLeavesAChoice) {
  constexpr int kernels = 45;
  const ScratchFolder folder;
  const LoadedFile loaded(write_random_expressions(folder.path(), 1, kernels, GetParam()),
                          nominal_h100());
  std::vector<const KernelLaunch*> fusable;
  std::size_t pinned = 0;
  for (const Task& task : loaded.file.mix.tasks) {
    if (!loaded.program.refusal(task.what()).empty()) continue;
    fusable.push_back(task.launch());
    pinned += loaded.program.facts(task.what()).is_pinned ? 1 : 0;
  }
  EXPECT_GE(fusable.size(), 2 * kernels * 9 / 10);
  EXPECT_GT(pinned, kernels);
  const LaunchImage fused = loaded.program.fused(fusable, {}, {});
  EXPECT_FALSE(leaves_a_choice(ptx::parse("fused", fused.binary->ptx), fused.entry));
  const LaunchImage early = loaded.program.alone(*fusable.front(), {{.wait_first = true}});
  const ptx::Module home = ptx::parse("home", early.binary->ptx);
  for (const KernelLaunch* task : fusable) {
    const std::string entry = loaded.program.alone(*task, {{.wait_first = true}}).entry;
    EXPECT_FALSE(leaves_a_choice(home, entry)) << entry;
  }
}

INSTANTIATE_TEST_SUITE_P(FastMath, RandomExpressions, testing::Bool());

TEST(Rounding, CostsTheExamplesNoFusion) {
  for (const char* name : {"image_pipeline", "many_kernels", "optimizer", "stencil", "swarm48"}) {
    const LoadedFile loaded(fmt::format(SOURCE_DIR "/examples/mixes/{}.yaml", name),
                            nominal_h100());
    for (const auto& [kernel, place] : loaded.file.kernels.places) {
      EXPECT_EQ(loaded.program.refusal(kernel), "") << name << ": " << kernel;
    }
  }
}

}  // namespace
}  // namespace fatkernel::test
