#include <algorithm>
#include <random>

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "harness/measure/tracer.hpp"
#include "harness/plan/lanes.hpp"
#include "harness/runtime/contexts.hpp"
#include "tests/support/corpus.hpp"
#include "tests/support/forced_chains.hpp"
#include "tests/support/gpu_test.hpp"
#include "tests/support/random_expressions.hpp"
#include "tests/support/scratch_folder.hpp"
#include "tools/cli/measure_file.hpp"

namespace fatkernel::test {
namespace {

class SplicerGpu : public GpuTest {
 protected:
  /// Every strategy's row, by its name.
  std::map<std::string, Row> compare_all(const std::string& name) {
    const LoadedFile loaded(name, device);
    Settings settings{.planner = {.tune_seconds = 0.5}, .stopping = {.max_seconds = 0.02}};
    settings.set_ups = 2;
    settings.contexts = std::make_shared<ContextPool>();
    std::map<std::string, Row> rows;
    for (const Measurement& measured :
         cli::measure_file(loaded.file, loaded.program, strategies(), device, settings)) {
      const Row& row = rows[measured.row.strategy] = measured.row;
      if (row.strategy == "partitioned" && row.status == Status::skipped) continue;
      EXPECT_EQ(row.status, Status::ok) << row.strategy << ": " << row.note;
      EXPECT_TRUE(row.sm) << row.strategy;
    }
    return rows;
  }

  /// The candidates of `auto`, which include every fixed strategy's.
  [[nodiscard]] std::vector<Plan> candidates(const Mix& mix, const DeviceCode& code) const {
    DeviceSpec whole = device;
    whole.sm_groups = 0;
    return plan_auto({mix, find_dependencies(mix), whole, code.backend});
  }

  /// Runs the plan plain, self-contained and traced, and checks that every block left its record.
  void expect_right(const Plan& plan, const MixMemory& memory, const DeviceCode& code,
                    const Verifier& verifier) const {
    const Mix& mix = memory.mix();
    std::vector<BlockRecord> records(Tracer::scratch_bytes(mix, plan) / sizeof(BlockRecord));
    const DeviceMemory storage = detail::upload(std::as_bytes(std::span(records)));
    auto* const first = reinterpret_cast<BlockRecord*>(storage.get());
    try {
      verifier.verify(prepare(plan, memory, code));
      verifier.verify(prepare(plan, memory, code, {.self_contained = true}));
      verifier.verify(prepare(plan, memory, code, {first}));
      download<BlockRecord>(first, records, stream);
      share_out_turns(mix, plan, records);
      (void)read_records(mix, records, device.sm_count, plan);
    } catch (const WrongResultError& error) {
      ADD_FAILURE() << plan.summary << ": " << error.what();
    }
  }
};

TEST_F(SplicerGpu, EveryStrategyIsRightOnTheWholeCorpus) {
  const std::map<std::string, Row> rows = compare_all("fusable.yaml");
  EXPECT_LT(*rows.at("fat").launches, *rows.at("serial").launches / 8);
}

TEST_F(SplicerGpu, EveryStrategyIsRightWithDependenciesCopiesAndFills) {
  const std::map<std::string, Row> rows = compare_all("chains.yaml");
  EXPECT_FALSE(rows.at("graph").note.starts_with(shared_context_note));
  EXPECT_LT(*rows.at("fat").launches, *rows.at("serial").launches);
}

TEST_F(SplicerGpu, WhatCannotBeFusedRunsAloneAndIsTraced) {
  if (device.compute_capability < 90) GTEST_SKIP() << "clusters need compute capability 9.0";
  const std::map<std::string, Row> rows = compare_all("unfusable.yaml");
  EXPECT_EQ(*rows.at("fat").launches, *rows.at("serial").launches);
}

TEST_F(SplicerGpu, EveryDispatchFormGivesSerialsBits) {
  const LoadedFile loaded("fusable.yaml", device);
  DeviceCode code(loaded.program);
  const Mix mix = cli::lend_variables(loaded.file, loaded.program, code);
  const MixMemory memory(mix, 4096);
  const Verifier verifier(memory, code, stream);
  Plan plan = plan_fat({mix, find_dependencies(mix), device, code.backend}).front();
  for (const Dispatch dispatch :
       {Dispatch::ladder, Dispatch::range_search, Dispatch::block_table}) {
    for (Step& step : plan.steps) step.dispatch = dispatch;
    expect_right(plan, memory, code, verifier);
  }
}

TEST_F(SplicerGpu, RandomExpressionsGiveSerialsBitsInEveryForm) {
  for (const bool fast_math : {false, true}) {
    const ScratchFolder folder;
    const LoadedFile loaded(write_random_expressions(folder.path(), 2, 90, fast_math), device);
    DeviceCode code(loaded.program);
    const Mix& mix = loaded.file.mix;
    const Dependencies dependencies = find_dependencies(mix);
    const Problem problem{mix, dependencies, device, code.backend};
    std::vector<Plan> plans = {plan_serial(problem)[0], plan_fat(problem)[0], plan_fat(problem)[0],
                               plan_persistent(problem)[0]};
    start_early(plans[0].steps, TaskAnalysis(problem));
    for (Step& step : plans[2].steps) step.coarsening = step.fused() ? 3 : 1;
    const MixMemory memory(mix);
    const Verifier verifier(memory, code, stream);
    for (const Plan& plan : plans) {
      EXPECT_NO_THROW(verifier.verify(prepare(plan, memory, code))) << plan.summary;
    }
  }
}

TEST_F(SplicerGpu, TakesMoreTasksThanKernelParametersCouldHold) {
  const LoadedFile loaded("crowd.yaml", device);
  DeviceCode code(loaded.program);
  const Mix mix = cli::lend_variables(loaded.file, loaded.program, code);
  const MixMemory memory(mix, 4096);
  const Verifier verifier(memory, code, stream);
  const Plan plan = plan_fat({mix, find_dependencies(mix), device, code.backend}).front();
  ASSERT_EQ(plan.steps.at(0).tasks.size(), 1500U);
  expect_right(plan, memory, code, verifier);
}

/// 3 divides few of the grids, and 255 is more than most have blocks.
TEST_F(SplicerGpu, CoarsenedGridsGiveSerialsBits) {
  for (const char* name : {"fusable.yaml", "chains.yaml"}) {
    const LoadedFile loaded(name, device);
    DeviceCode code(loaded.program);
    const Mix mix = cli::lend_variables(loaded.file, loaded.program, code);
    const MixMemory memory(mix, 4096);
    const Verifier verifier(memory, code, stream);
    Plan plan = plan_fat({mix, find_dependencies(mix), device, code.backend}).front();
    for (const std::uint8_t coarsening : {3, 255}) {
      for (const bool prefetch : {false, code.backend.overlaps_launches()}) {
        for (Step& step : plan.steps) {
          step.coarsening = step.tasks.size() > 1 ? coarsening : 1;
          step.prefetch = prefetch && step.is_rewritable(mix);
        }
        expect_right(plan, memory, code, verifier);
      }
    }
  }
}

TEST_F(SplicerGpu, BlockChainsGiveSerialsBitsAloneAndSideBySide) {
  for (const char* name : {"fusable.yaml", "chains.yaml"}) {
    const LoadedFile loaded(name, device);
    DeviceCode code(loaded.program);
    const Mix mix = cli::lend_variables(loaded.file, loaded.program, code);
    const MixMemory memory(mix, 4096);
    const Verifier verifier(memory, code, stream);
    const Dependencies dependencies = find_dependencies(mix);
    const Problem problem{mix, dependencies, device, code.backend};
    for (const auto& [width, piece_threads] : {std::pair(1, 0), {3, 0}, {2, 64}}) {
      Plan plan = forced_chains(problem, width, width > 1 && code.backend.overlaps_launches(),
                                piece_threads);
      ASSERT_GT(std::ranges::count(plan.steps, Form::chains, &Step::form), 0);
      start_early(plan.steps, TaskAnalysis(problem));
      expect_right(plan, memory, code, verifier);
    }
  }
}

class RandomGroupsGpu : public SplicerGpu, public testing::WithParamInterface<unsigned> {};

/// A task that is drawn twice depends on itself, so tickets and early starts are tried too.
TEST_P(RandomGroupsGpu, GiveSerialsBitsUnderEveryPlan) {
  const LoadedFile loaded("fusable.yaml", device);
  DeviceCode code(loaded.program);
  Mix mix = cli::lend_variables(loaded.file, loaded.program, code);
  for (Buffer& buffer : mix.buffers) buffer.expect.reset();
  std::mt19937 random(GetParam());
  std::vector<Task> pool = mix.tasks;
  std::ranges::shuffle(pool, random);
  while (!pool.empty()) {
    const std::size_t size = std::min<std::size_t>(2 + (random() % 11), pool.size());
    mix.tasks.assign(pool.end() - static_cast<std::ptrdiff_t>(size), pool.end());
    pool.resize(pool.size() - size);
    for (std::size_t again = random() % (2 * size); again > 0; --again) {
      mix.tasks.push_back(mix.tasks[random() % size]);
    }
    std::string names;
    for (Task& task : mix.tasks) {
      task.after.clear();
      names += task.name + " ";
    }
    SCOPED_TRACE(names);
    const MixMemory memory(mix, 4096);
    const Verifier verifier(memory, code, stream);
    for (const Plan& plan : candidates(mix, code)) expect_right(plan, memory, code, verifier);
  }
}

INSTANTIATE_TEST_SUITE_P(Seeds, RandomGroupsGpu, testing::Range(0U, 3U));

/// The file reads a __restrict__ buffer, overwrites it and reads it again.
TEST_F(SplicerGpu, StressNothingIsStaleWhereLaunchesOverlap) {
  const LoadedFile loaded("chains.yaml", device);
  DeviceCode code(loaded.program);
  const Mix mix = cli::lend_variables(loaded.file, loaded.program, code);
  const MixMemory memory(mix);
  const Verifier verifier(memory, code, stream);
  std::vector<Plan> plans = candidates(mix, code);
  std::erase_if(plans, [](const Plan& plan) {
    return std::ranges::all_of(plan.steps, [](const Step& step) {
      return step.form == Form::grid && step.start != Start::early;
    });
  });
  ASSERT_FALSE(plans.empty());
  for (const Plan& plan : plans) {
    const ReadyPlan work = prepare(plan, memory, code);
    for (std::size_t run = 0; run < 10'000; run += 2 * plans.size()) {
      ASSERT_NO_THROW(verifier.verify(work)) << plan.summary;
    }
  }
}

}  // namespace
}  // namespace fatkernel::test
