#include "harness/splice/program.hpp"

#include <random>

#include <gmock/gmock.h>

#include "harness/model/errors.hpp"
#include "harness/plan/auto.hpp"
#include "harness/plan/check.hpp"
#include "harness/plan/lower.hpp"
#include "harness/plan/strategy.hpp"
#include "harness/splice/body.hpp"
#include "tests/ptx/kernel_text.hpp"
#include "tests/support/corpus.hpp"
#include "tests/support/forced_chains.hpp"
#include "tests/support/throws.hpp"

namespace fatkernel::test {
namespace {

using testing::HasSubstr;
using testing::Not;

/// Each text's kernel is named by its number.
PtxKernels kernels_of(const std::vector<std::string>& texts) {
  PtxKernels kernels;
  for (const std::string& text : texts) {
    kernels.places[std::to_string(kernels.modules.size())] = {kernels.modules.size(), "k"};
    kernels.modules.push_back(std::make_shared<ptx::Module>(ptx::parse("k.ptx", text)));
  }
  return kernels;
}

std::vector<const KernelLaunch*> launches_of(const Mix& mix) {
  std::vector<const KernelLaunch*> launches(mix.tasks.size());
  std::ranges::transform(mix.tasks, launches.begin(), &Task::launch);
  return launches;
}

Task task_of(const char* kernel, std::size_t dynamic_shared_bytes = 0) {
  return {kernel,
          KernelLaunch{kernel, {3}, {64}, dynamic_shared_bytes, std::vector<std::byte>(16)}};
}

class CorpusOn : public testing::TestWithParam<int> {};

TEST_P(CorpusOn, EveryKernelAssemblesAloneAndSplicedInEveryForm) {
  DeviceSpec device = nominal_h100();
  device.compute_capability = GetParam();
  const LoadedFile loaded("fusable.yaml", device);
  for (const auto& [name, place] : loaded.file.kernels.places) {
    EXPECT_EQ(loaded.program.refusal(name), "") << name;
    EXPECT_TRUE(loaded.program.home(place.module).entries.contains(place.entry)) << name;
  }
  const std::vector<const KernelLaunch*> all = launches_of(loaded.file.mix);
  const auto expect_built = [&](Launches tasks, const Fusion& fusion, Additions additions) {
    const LaunchImage image = loaded.program.fused(tasks, fusion, additions);
    EXPECT_TRUE(image.binary->entries.contains(image.entry));
  };
  for (const auto& [fusion, prefetch] : {std::pair(Fusion(), false),
                                         {{WorkQueue()}, false},
                                         {{Grid{2}}, false},
                                         {{Grid{2}}, true}}) {
    expect_built(all, fusion, {{.prefetch = prefetch}});
    expect_built(all, fusion, {{prefetch, true, GetParam() >= 90, false}, true});
  }
  for (Launches rest = all; !rest.empty();) {
    const std::size_t count = loaded.program.most_in_parameters(rest, false);
    if (count > 0) expect_built(rest.first(count), {Grid{.table_in_parameters = true}}, {});
    rest = rest.subspan(std::max<std::size_t>(count, 1));
  }
}

TEST_P(CorpusOn, KernelsAssembleInBlockChainsWithBarriersOfTheirOwn) {
  DeviceSpec device = nominal_h100();
  device.compute_capability = GetParam();
  const LoadedFile loaded("fusable.yaml", device);
  const Dependencies dependencies = find_dependencies(loaded.file.mix);
  const Problem problem{loaded.file.mix, dependencies, device, loaded.program};
  for (const bool is_packed : {false, true}) {
    const Plan plan = forced_chains(problem, is_packed ? 3 : 1, is_packed);
    check_plan(problem, plan);
    std::string text;
    for (const Executable::Module& module :
         lower(loaded.file.mix, plan, loaded.program,
               {.traced = is_packed, .self_contained = is_packed})
             .modules) {
      text += module.ptx;
    }
    EXPECT_THAT(text,
                HasSubstr(is_packed ? "sync %fk$barrier, %fk$threads" : "sync 1, %fk$threads"));
  }
  Plan cut = forced_chains(problem, 2, true, 64);
  check_plan(problem, cut);
  EXPECT_THAT(
      lower(loaded.file.mix, cut, loaded.program, {.traced = true}).launches,
      testing::Contains(testing::Field(&Executable::Launch::block, testing::FieldsAre(64, 2, 1))));
  cut = forced_chains(problem, 1);
  for (Step& step : cut.steps) step.piece_threads = step.form == Form::chains ? 32 : 0;
  EXPECT_THAT([&] { check_plan(problem, cut); },
              testing::ThrowsMessage<InputError>(HasSubstr("cannot be cut")));
}

INSTANTIATE_TEST_SUITE_P(Architectures, CorpusOn, testing::Values(80, 90));

TEST(PtxProgram, WhatCannotBeFusedHasItsReasonAndATracedForm) {
  const LoadedFile loaded("unfusable.yaml", nominal_h100());
  const std::map<std::string, std::string> reasons = {{"grid_sync", "grid sync"},
                                                      {"cluster_pair", "clusters"},
                                                      {"wide_tile", "over 32 threads"},
                                                      {"function_pointer", "function pointer"},
                                                      {"recursion", "recursion"},
                                                      {"managed_variable", "__managed__"},
                                                      {"poll_flag", "polls"}};
  for (const auto& [kernel, reason] : reasons) {
    EXPECT_THAT(loaded.program.fusion_cost({"produce", kernel}).refusal, HasSubstr(reason));
  }
  for (const KernelLaunch* task : launches_of(loaded.file.mix)) {
    const LaunchImage image = loaded.program.alone(*task, {.traced = true});
    EXPECT_TRUE(image.binary->entries.contains(image.entry)) << image.entry;
    EXPECT_EQ(image.cooperative, task->kernel == "grid_sync");
  }
}

TEST(PtxProgram, SharedMemoryIsTheGreatestAndNotTheSum) {
  const std::string use = "ld.shared.u32 %r1, [s+8]; st.shared.u32 [%r1], 1; st.u32 [%rd1], %r1;";
  const std::string large = kernel_text(".shared .align 4 .b8 s[40960];" + use);
  const PtxProgram program(
      kernels_of({large, large, kernel_text(use, ".extern .shared .align 16 .b8 s[];")}),
      nominal_h100(), {});
  EXPECT_EQ(program.resources("0").static_shared_bytes, 40960);
  const Mix mix{{}, {task_of("0"), task_of("1"), task_of("2", 100 << 10)}};
  const LaunchImage image = program.fused(launches_of(mix), {}, {});
  EXPECT_EQ(image.shared_bytes, 100 << 10);
  EXPECT_EQ(image.binary->entries.at(image.entry).static_shared_bytes, 0);
}

TEST(PtxProgram, JumpTablesAndLabelsOfTwoKernelsDoNotClash) {
  const std::string text = kernel_text(
      "ld.u32 %r1, [%rd2]; T: .branchtargets A, B; brx.idx %r1, T; A: st.u32 [%rd1], 1; B:");
  const PtxProgram program(kernels_of({text, text}), nominal_h100(), {});
  ASSERT_EQ(program.fusion_cost({"0", "1"}).refusal, "");
  const Mix mix{{}, {task_of("0"), task_of("1")}};
  EXPECT_FALSE(program.fused(launches_of(mix), {}, {}).binary->cubin.empty());
}

TEST(SharedOverlay, AnArrayCanBeCastToAnyVectorWhereverItStands) {
  const Examined kernel(
      kernel_text(".shared .b8 flag; .shared .align 4 .b8 tile[4096]; .shared .b64 total;"));
  const ptx::Overlay overlay = ptx::shared_overlay(kernel.facts);
  EXPECT_EQ(overlay.offsets.at("tile"), 32);
  EXPECT_EQ(overlay.offsets.at("total"), 4128);
}

TEST(PtxProgram, NoPlanTakesRoomFromBlocksThatWaitForEachOther) {
  const DeviceSpec device = nominal_h100();
  const LoadedFile loaded("unfusable.yaml", device);
  const Mix& mix = loaded.file.mix;
  const Dependencies dependencies = find_dependencies(mix);
  const Problem problem{mix, dependencies, device, loaded.program};
  EXPECT_THAT([&] { plan_partitioned(problem); }, throws<UnsupportedError>("grid_sync"));
  const TaskAnalysis analysis(problem);
  for (Plan plan : plan_auto(problem)) {
    for (const Mutation& mutation : mutations_for(analysis, plan)) mutation(plan);
    for (const Step& step : plan.steps) {
      const std::string kernel = mix.tasks[step.tasks.front()].what();
      if (kernel != "grid_sync" && kernel != "poll_flag") continue;
      EXPECT_FALSE(step.partition || step.carve_out_pct || step.min_shared_bytes > 0)
          << plan.summary;
    }
  }
}

TEST(PtxProgram, TheReadOnlyCacheIsGivenUpOnlyWhereInputsMayStillBeWritten) {
  const PtxProgram program(
      kernels_of({kernel_text("ld.global.nc.s16 %r1, [%rd1]; st.u32 [%rd2], %r1;")}),
      nominal_h100(), {});
  const Mix mix{{}, {task_of("0"), task_of("0")}};
  const auto text = [&](const Fusion& fusion, Prologue prologue) {
    return program.fused(launches_of(mix), fusion, {prologue}).binary->ptx;
  };
  const Prologue early{.wait_first = true};
  EXPECT_THAT(text({}, {false, true, false, true}), HasSubstr("ld.global.nc.s16"));
  EXPECT_THAT(text({}, early), Not(HasSubstr("ld.global.nc.s16")));
  EXPECT_THAT(text({WorkQueue()}, {}), Not(HasSubstr("ld.global.nc.s16")));

  const LaunchImage standalone = program.alone(*mix.tasks[0].launch(), {early});
  const ptx::Module home = ptx::parse("home", standalone.binary->ptx);
  for (const ptx::Statement& statement : home.function(standalone.entry)->body) {
    EXPECT_NE(statement.word, "ld.global.nc.s16");
  }
  EXPECT_EQ(program.alone(*mix.tasks[0].launch(), {}).entry, "k");
}

TEST(PtxProgram, ConstantsThatDoNotFitTogetherAreNotFused) {
  const std::string text =
      kernel_text("ld.const.u32 %r1, [c+4]; st.u32 [%rd1], %r1;", ".const .align 4 .b8 c[40000];");
  const PtxProgram program(kernels_of({text, text}), nominal_h100(), {});
  EXPECT_EQ(program.fusion_cost({"0"}).refusal, "");
  EXPECT_THAT(program.fusion_cost({"0", "1"}).refusal, HasSubstr("64 KiB"));
}

TEST(PtxProgram, ANewerVersionRunsUnfusedAndBadPtxNamesItsLine) {
  std::string newer = kernel_text("");
  newer.replace(newer.find("9.0"), 3, "99.0");
  EXPECT_THAT(PtxProgram(kernels_of({newer}), nominal_h100(), {}).refusal("0"),
              HasSubstr(".version 99.0 is newer"));
  EXPECT_THAT(
      [] { PtxProgram(kernels_of({kernel_text("frobnicate.u32 %r1;")}), nominal_h100(), {}); },
      throws<InputError>("line 12"));
}

TEST(PtxProgram, AHungryKernelStaysOutOfTheLightOnesLaunch) {
  const LoadedFile loaded("fusable.yaml", nominal_h100());
  const Mix& mix = loaded.file.mix;
  ASSERT_GT(loaded.program.resources("many_registers").registers, 128);
  const Plan plan = plan_auto(
      {mix, find_dependencies(mix), nominal_h100(), loaded.program, {.tune_seconds = 0}})[0];
  for (const Step& step : plan.steps) {
    const auto runs = [&](const char* kernel) {
      return std::ranges::any_of(step.tasks,
                                 [&](TaskId id) { return mix.tasks[id].what() == kernel; });
    };
    EXPECT_FALSE(runs("many_registers") && runs("record_indices"));
  }
}

TEST(PtxProgram, OnlyKernelsThatCanLoopAreCoarsened) {
  const std::string leaves = "mov.u32 %r1, %tid.x; setp.gt.u32 %p1, %r1, 7; @%p1 ret; bar.sync 0;";
  const PtxProgram program(kernels_of({kernel_text(""), kernel_text(leaves)}), nominal_h100(), {});
  Mix mix{{}, {task_of("0"), task_of("1")}};
  for (Task& task : mix.tasks) std::get<KernelLaunch>(task.work).grid = {5000, 2};
  const LaunchImage image = program.fused(launches_of(mix), {Grid{3}}, {});
  EXPECT_EQ(image.grid.x, 3334 + 10'000);

  const Dependencies dependencies = find_dependencies(mix);
  const DeviceSpec device = nominal_h100();
  const Problem problem{mix, dependencies, device, program};
  std::set<int> coarsenings;
  for (const Plan& plan : plan_auto(problem)) {
    check_plan(problem, plan);
    for (const Step& step : plan.steps) coarsenings.insert(step.coarsening);
  }
  // 24 blocks of 40 registers fit on each of 132 SMs, and 32 blocks of 32.
  EXPECT_THAT(coarsenings, testing::IsSupersetOf({1, 3, 4}));
}

/// The same arithmetic as the snippet `context`.
TEST(RecordHead, ReciprocalsDivideExactly) {
  std::mt19937 random(3);
  for (unsigned side = 1; side <= 1024; ++side) {
    const unsigned grid = 1 + (random() >> (1 + (side % 31)));
    const KernelLaunch launch{"", {grid}, {side}};
    const ptx::RecordHead head = ptx::RecordHead::of(launch);
    for (unsigned thread = 0; thread < 1024; ++thread) {
      ASSERT_EQ(thread * head.block_reciprocals[0] >> 20, thread / side);
      const std::uint64_t block = thread == 0 ? 0x7fffffff : random() >> 1;
      ASSERT_LE((block / grid) - (block * head.grid_reciprocals[0] >> 32), 1);
    }
  }
}

}  // namespace
}  // namespace fatkernel::test
