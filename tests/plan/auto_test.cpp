#include "harness/plan/auto.hpp"

#include <algorithm>

#include "bench/experiment.hpp"
#include "harness/model/errors.hpp"
#include "harness/plan/check.hpp"
#include "harness/plan/explain.hpp"
#include "harness/plan/sharing.hpp"
#include "harness/plan/staging.hpp"
#include "tests/support/planning.hpp"
#include "tests/support/throws.hpp"

namespace fatkernel::test {
namespace {

using bench::Tile;
using testing::ElementsAre;

using testing::UnorderedElementsAre;

class Planner : public PlanningTest {
 protected:
  Plan untuned() {
    planner.tune_seconds = 0;
    const std::vector<Plan> plans = plan_auto(problem());
    EXPECT_EQ(plans.size(), 1U);
    return plans.at(0);
  }

  /// Many light tasks, and then one of 200 registers with a few long blocks.
  void add_light_and_hungry() {
    costs.kernels["sgemm_large"].registers = 200;
    for (int i = 0; i < 40; ++i) builder.bias_add(1 << 18);
    builder.sgemm(Tile::large, 256);
  }
};

TEST_F(Planner, EveryFixedPlanIsACandidateSoSerialMayWin) {
  for (int i = 0; i < 32; ++i) {
    const Range fork = builder.bias_add(64);
    const Range left = builder.triad(fork);
    builder.triad(fork);
    builder.bias_add(left, builder.triad(fork));
    builder.mix.tasks.back().after = {builder.mix.tasks.size() - 3};
  }
  const std::vector<Plan> candidates = plan_auto(problem());
  for (const Strategy& strategy : fixed_strategies()) {
    for (const Plan& fixed : strategy.plan(problem())) {
      const auto same = [&](const Plan& plan) {
        return plan.runs_like(fixed) && !plan.modelled_us;
      };
      EXPECT_TRUE(std::ranges::any_of(candidates, same)) << strategy.name;
    }
  }
  EXPECT_TRUE(std::ranges::is_sorted(candidates, {}, &Plan::modelled_us)) << "best first";
}

TEST_F(Planner, AHungryKernelStaysOutOfTheLightOnesFatKernelAndGoesFirst) {
  add_light_and_hungry();
  const Plan plan = untuned();
  EXPECT_THAT(groups(plan), ElementsAre(ElementsAre(40), testing::SizeIs(40)));
}

TEST_F(Planner, AnExplanationSaysWhichTasksGotWhat) {
  add_light_and_hungry();
  builder.sgemm(Tile::small, 64);
  builder.sgemm(Tile::small, 64);
  Plan plan{"",
            {{.tasks = {40}, .urgent = true, .min_shared_bytes = 120000},
             {.tasks = {41, 42}},
             {.tasks = {}, .lane = 1, .partition = 0}},
            false,
            {48}};
  for (TaskId task = 0; task < 40; ++task) plan.steps[2].tasks.push_back(task);
  EXPECT_THAT(
      explain(problem(), plan),
      ElementsAre("Fused 40 bias_add into 1 launch of 32 registers, longest blocks first.",
                  "Fused 2 sgemm_small into 1 launch of 64 registers, longest blocks first.",
                  "Kept 40 bias_add apart from 2 sgemm_small: apart, 8 blocks fit on an SM, and "
                  "together 4 at most.",
                  "Left out 1 sgemm_large: a launch shared with sgemm_small would cut sgemm_small "
                  "from 4 blocks an SM to 1 (200 registers, 16896 bytes shared).",
                  "For 40 bias_add: held to 48 SMs.",
                  "For 1 sgemm_large: high priority; shared memory padded to 120000 bytes, at "
                  "most 1 block an SM.",
                  "3 launches on 2 streams."));
}

TEST_F(Planner, GroupsBySharedMemoryAndBlockSizeToo) {
  for (int i = 0; i < 6; ++i) builder.bias_add(4096);
  launch(2).dynamic_shared_bytes = launch(3).dynamic_shared_bytes = 100 << 10;
  launch(4).block = launch(5).block = {64};
  const TaskAnalysis analysis(problem());
  EXPECT_THAT(group_tasks(analysis, {.kept_occupancy = 0.6}), ElementsAre(1, 1, 2, 2, 0, 0));
  EXPECT_THAT(group_tasks(analysis, {}), testing::Each(0));
}

TEST_F(Planner, TasksOnBothSidesOfAnUnfusableOneAreNeverFused) {
  costs.refused = "triad";
  builder.bias_add(builder.triad(builder.bias_add(10)));
  for (const Plan& plan : plan_auto(problem())) {
    EXPECT_THAT(groups(plan), ElementsAre(ElementsAre(0), ElementsAre(1), ElementsAre(2)));
  }
}

TEST_F(Planner, OrdersByMeasuredBlockTimeOrByThePathAhead) {
  const Range first = builder.bias_add(1024);
  builder.triad(8192);
  builder.saxpy(8192);
  builder.bias_add(builder.triad(first));
  timings = {{1, 1}, {3, 3}, {9, 9}, {2, 2}, {1, 1}};
  const TaskAnalysis analysis(problem());
  EXPECT_THAT(order_tasks(analysis, TaskOrder::longest_blocks), ElementsAre(2, 1, 3, 0, 4));
  EXPECT_THAT(order_tasks(analysis, TaskOrder::critical_path), ElementsAre(2, 0, 3, 1, 4));
  EXPECT_THAT(order_tasks(analysis, TaskOrder::earliest_start), ElementsAre(2, 0, 1, 3, 4));
  EXPECT_THAT(earliest_levels(analysis.problem.dependencies), ElementsAre(0, 0, 0, 1, 2));
  EXPECT_THAT(latest_levels(analysis.problem.dependencies), ElementsAre(0, 2, 2, 1, 2));
}

TEST_F(Planner, SpreadsAndFavoursOnlyTheLongBlocks) {
  add_light_and_hungry();
  const TaskAnalysis analysis(problem());
  std::vector<Step> steps = {{.tasks = {40}}, {.tasks = {0, 1}}};
  ASSERT_TRUE(favour_long_blocks(steps, analysis) && spread_long_blocks(steps, analysis, false));
  ASSERT_TRUE(align_carve_outs(steps, analysis));
  EXPECT_TRUE(steps[0].urgent && !steps[1].urgent);
  EXPECT_GT(2 * steps[0].min_shared_bytes, device.shared_bytes_per_sm);
  EXPECT_EQ(steps[1].min_shared_bytes, 0U);
  EXPECT_EQ(steps[0].carve_out_pct, 55);
  EXPECT_EQ(steps[1].carve_out_pct, 55);
  ASSERT_TRUE(spread_long_blocks(steps, analysis, true));
  EXPECT_GT(steps[0].min_shared_bytes + (2 * device.reserved_shared_bytes),
            device.shared_bytes_per_sm);
}

TEST_F(Planner, PairsMemoryWithComputeOnlyIfTheyAreIndependent) {
  builder.sgemm(Tile::large, 4096);
  builder.triad(1 << 26);
  std::vector<Step> steps = {{.tasks = {0}}, {.tasks = {1}}};
  Plan confined{"", steps};
  ASSERT_TRUE(confine_memory_work(confined, TaskAnalysis(problem()), 1));
  EXPECT_THAT(confined.partition_sms, ElementsAre(8));
  EXPECT_THAT(groups(confined), ElementsAre(ElementsAre(1), ElementsAre(0)));
  ASSERT_TRUE(pair_memory_with_compute(steps, TaskAnalysis(problem()), 2));
  EXPECT_EQ(steps[0], (Step{.tasks = {1}, .form = Form::resident, .resident_blocks = 264}));
  builder.mix.tasks[1].after = {0};
  steps = {{.tasks = {0}}, {.tasks = {1}}};
  EXPECT_FALSE(pair_memory_with_compute(steps, TaskAnalysis(problem()), 2));
}

TEST_F(Planner, ChainsGetOverlappedLevelsOrElseTickets) {
  std::vector<Range> ends(8);
  for (Range& end : ends) end = builder.bias_add(16384);
  for (int level = 1; level < 16; ++level) {
    for (Range& end : ends) end = builder.bias_add(end);
  }
  const Plan overlapped = untuned();
  EXPECT_EQ(overlapped.steps.size(), 16U);
  EXPECT_EQ(std::ranges::count(overlapped.steps, Start::early, &Step::start), 15);
  costs.overlaps = false;
  const Plan one_launch = untuned();
  ASSERT_EQ(one_launch.steps.size(), 1U);
  EXPECT_NE(one_launch.steps[0].form, Form::grid);
}

TEST_F(Planner, TheModelChargesForTheHostOnlyInWallTime) {
  bench::add_swarm(builder, 48);
  const Plan streams = plan_streams(problem()).at(0);
  const Plan fat = plan_fat(problem()).at(0);
  const auto lead_us = [&] {
    const TaskAnalysis analysis(problem());
    return modelled_us(analysis, streams) - modelled_us(analysis, fat);
  };
  const double gpu_lead_us = lead_us();
  EXPECT_GT(gpu_lead_us, 0);
  planner.objective = Objective::wall;
  EXPECT_GT(lead_us(), gpu_lead_us + 100);
}

TEST_F(Planner, SaysWhyEachTaskWasLeftOut) {
  costs.refused = "triad";
  builder.triad(10);
  builder.saxpy(10);
  builder.mix.tasks.back().work = LibraryCall();
  builder.bias_add(builder.bias_add(10));
  EXPECT_THAT(
      explain(problem(), plan_serial(problem()).at(0)),
      UnorderedElementsAre("Left out 1 triad: triad is refused.",
                           "Left out 1 library call: only kernels can be fused.",
                           "Left out 1 bias_add: it cannot be fused with triad: triad is refused.",
                           "Left out 1 bias_add: no other kernel is at the same level.",
                           "4 steps on 1 stream."));
}

TEST_F(Planner, TheCheckerNamesTheStepAndTheCause) {
  builder.triad(builder.bias_add(10));
  const auto checking = [&](const Plan& plan) {
    return [this, plan] { check_plan(problem(), plan); };
  };
  const Step first{.tasks = {0}};
  const std::vector<std::pair<Plan, std::string>> cases = {
      {{"", {first}}, "no step runs task triad[1]"},
      {{"", {first, first}}, "step 1: task bias_add[0] runs twice"},
      {{"", {{.tasks = {7}}}}, "step 0: the mix has no task 7"},
      {{"", {{.tasks = {0, 1}}}}, "task triad[1] does not wait for task bias_add[0]"},
      {{"", {first, {.tasks = {1}, .start = Start::beside}}},
       "step 1: task triad[1] does not wait"},
      {{"", {first, {.tasks = {1}, .start = Start::early}, {.tasks = {1}, .start = Start::beside}}},
       "beside a step whose `start` is `early`"},
      {{"", {first, {.tasks = {1}, .lane = 1, .after = {1}}}}, "does not come before it"},
      {{"", {first, {.tasks = {1}, .min_shared_bytes = 1 << 20}}}, "do not fit on an SM"},
      {{"", {first, {.tasks = {1}, .partition = 0}}}, "its partition does not exist"},
      {{"", {first, {.tasks = {1}}}, false, {200}}, "asks for 200 SMs"}};
  for (const auto& [plan, message] : cases)
    EXPECT_THAT(checking(plan), throws<InputError>(message));
}

}  // namespace
}  // namespace fatkernel::test
