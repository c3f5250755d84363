#include "harness/plan/graph/graph_plans.hpp"

#include <random>

#include <gmock/gmock.h>

#include "harness/model/errors.hpp"
#include "harness/plan/check.hpp"
#include "harness/plan/graph/graph_model.hpp"
#include "harness/plan/side_by_side.hpp"
#include "tests/graph/paper_graph.hpp"

namespace fatkernel::test {
namespace {

struct Planned : PaperGraph {
  /// With no steps if the graph is left as it is.
  Plan by_model() {
    const Dependencies needed = edges();
    const Plan plan =
        plan_by_model(graph, {graph.mix, needed, device, *kernels.program}).value_or(Plan());
    if (!plan.steps.empty()) expect_sound(plan);
    return plan;
  }

  [[nodiscard]] std::optional<Plan> adopt(const SavedPlan& saved) const {
    const Dependencies needed = find_dependencies(graph.mix);
    return adopt_plan(saved, "graph", graph, {graph.mix, needed, device, *kernels.program});
  }

  void expect_sound(const Plan& plan) const {
    const Dependencies needed = find_dependencies(graph.mix);
    EXPECT_NO_THROW(check_plan({graph.mix, needed, device, *kernels.program}, plan));
    EXPECT_TRUE(plan.as_graph);
    EXPECT_TRUE(std::ranges::none_of(plan.steps, &Step::urgent));
    EXPECT_TRUE(adds_no_wait(plan, needed, graph.waiters));
    for (const Step& step : plan.steps) EXPECT_FALSE(step.has_queue());
  }

  void launch_independent(std::size_t count) {
    for (std::size_t i = 0; i < count; ++i) {
      launch(i % 2 == 0 ? "scale" : "staged", {array(2 * i), array((2 * i) + 1)});
    }
  }
};

class GraphPlans : public testing::Test, public Planned {};

TEST_F(GraphPlans, OverlapTheLaunchesOfAChainInTheirOrder) {
  options = {};
  for (std::size_t i = 0; i < 50; ++i)
    kernel_of(launch("mirrored", {array(i % 2), array(1 - (i % 2)), 128})).block = {128};
  const Plan plan = by_model();
  ASSERT_EQ(plan.steps.size(), 50);
  for (TaskId id = 0; id < 50; ++id) {
    ASSERT_EQ(plan.steps[id].tasks, std::vector{id});
    ASSERT_EQ(plan.steps[id].start, id == 0 ? Start::after_end : Start::early);
    ASSERT_FALSE(plan.steps[id].prefetch) << "no input is named";
  }
}

TEST_F(GraphPlans, FuseAcrossFalseEdges) {
  launch_independent(50);
  EXPECT_EQ(by_model().steps.size(), 1);
}

TEST_F(GraphPlans, FuseBranchesWithoutAPromise) {
  options = {};
  launch_independent(128);
  for (std::size_t i = 0; i < 128; ++i) {
    snapshot.nodes[i].task.after = i < 32 ? std::vector<std::size_t>() : std::vector{i - 32};
  }
  EXPECT_THAT(by_model().steps.size(), testing::AllOf(testing::Ge(1), testing::Le(4)));
}

TEST_F(GraphPlans, LeaveKernelsThatFillTheGpu) {
  options = {};
  for (int i = 0; i < 6; ++i) {
    kernel_of(launch("scale", {array(0), array(1)})).grid = {1 << 16};
    kernel_of(launch("accumulate", {array(0), array(1)})).grid = {132 * 32};
  }
  EXPECT_TRUE(by_model().steps.empty());
}

TEST_F(GraphPlans, KeepAChainOfFewThreadsOnOneSmAndOneOfElementsOnAnSmEach) {
  options = {};
  for (const auto& [kernel, size, width] : {std::tuple("mirrored", 64U, 8), {"scale", 1024U, 1}}) {
    snapshot.nodes.clear();
    for (std::size_t i = 0; i < 50; ++i)
      kernel_of(launch(kernel, {array(i % 2), array(1 - (i % 2)), size})).grid = {8};
    const Plan plan = by_model();
    ASSERT_EQ(plan.steps.size(), 1) << kernel;
    EXPECT_EQ(plan.steps[0].form, Form::chains);
    EXPECT_EQ(plan.steps[0].width, width);
  }
}

TEST_F(GraphPlans, FuseLevelsWhereChainsWouldOutgrowTheParametersManyTimes) {
  options = {};
  for (std::size_t i = 0; i < 1500; ++i)
    kernel_of(launch("scale", {array(i / 3), array(i / 3), 64})).grid = {1};
  const Plan plan = by_model();
  ASSERT_FALSE(plan.steps.empty());
  EXPECT_EQ(std::ranges::count(plan.steps, Form::chains, &Step::form), 0);
}

TEST_F(GraphPlans, LeaveAChainWhoseManyTinyBlocksWouldEachSignal) {
  options = {};
  for (int i = 0; i < 100; ++i) {
    kernel_of(launch("scale", {array(0), array(1)})).grid = {1};
    KernelLaunch& sweep = kernel_of(launch("mirrored", {array(1), array(0), 4}));
    sweep.grid = {64, 64};
    sweep.block = {4, 4};
  }
  EXPECT_TRUE(by_model().steps.empty());
}

TEST_F(GraphPlans, RewriteAKernelOnlyIfItsArgumentsMakeItShort) {
  for (int i = 0; i < 40; ++i) launch("accumulate", {array(0), array(1), 64});
  EXPECT_FALSE(by_model().steps.empty());
  snapshot.nodes.clear();
  for (int i = 0; i < 40; ++i) launch("accumulate", {array(0), array(1), 1 << 20});
  EXPECT_TRUE(by_model().steps.empty());
}

TEST_F(GraphPlans, RunLongKernelsSideBySideAsTheyAre) {
  for (std::size_t i = 0; i < 8; ++i)
    kernel_of(launch("accumulate", {array(0), array(i + 1), 1 << 20})).grid = {1};
  const Plan plan = by_model();
  ASSERT_EQ(plan.steps.size(), 8);
  for (StepId id = 0; id < 8; ++id) EXPECT_EQ(plan.steps[id].lane, id);
}

TEST_F(GraphPlans, DoNotForkForTinyMemsets) {
  for (int stage = 0; stage < 16; ++stage) {
    for (std::size_t i = 0; i < 4; ++i) {
      add(Memset{{array(1) + (64 * i), array(1) + (64 * i) + 4}});
    }
    launch("count", {array(0), array(1)});
    launch("scale", {array(1), array(0)});
  }
  EXPECT_TRUE(std::ranges::none_of(by_model().steps, &Step::lane));
}

TEST_F(GraphPlans, TurnASavedWorkQueueIntoLevels) {
  launch("scale", {array(0), array(1)});
  launch("scale", {array(1), array(2)});
  launch("scale", {array(0), array(3)});
  launch("scale", {array(2), array(4)});
  edges();
  const Plan saved{"",
                   {{.tasks = {0, 2, 1}, .form = Form::resident, .resident_blocks = 8},
                    {.tasks = {3}, .lane = 1, .after = {0}}},
                   true};
  const Plan plan = adopt(describe_plan("graph", graph.mix, saved)).value_or(Plan());
  expect_sound(plan);
  EXPECT_EQ(plan.steps,
            (std::vector<Step>{
                {.tasks = {0, 2}}, {.tasks = {1}}, {.tasks = {3}, .lane = 1, .after = {1}}}));
}

TEST_F(GraphPlans, FollowAnEarlierReleasesPlanOnlyIfItIsStillSafe) {
  launch("scale", {array(0), array(1)});
  launch("scale", {array(1), array(2)});
  edges();
  const Plan early{"", {{.tasks = {0}}, {.tasks = {1}, .start = Start::early}}, true};
  const Plan together{"", {{.tasks = {0, 1}}}, true};
  const auto from_0_1 = [](const Plan& plan) { return SavedPlan{"graph", 2, "other edges", plan}; };
  EXPECT_EQ(adopt(from_0_1(early)).value_or(Plan()).steps, early.steps);
  EXPECT_FALSE(adopt(from_0_1(together)));
  EXPECT_THROW((void)adopt({"graph", 3, "other edges", early}), InputError);

  EXPECT_THROW((void)adopt(describe_graph_plan("graph", graph, together)), InputError);
  SavedPlan for_another = describe_graph_plan("graph", graph, early);
  for_another.fingerprint = "other edges";
  EXPECT_THROW((void)adopt(for_another), InputError);
}

TEST_F(GraphPlans, FollowNoSavedPlanThatPutsWorkBehindAHostFunction) {
  add(HostFunction());
  launch("scale", {array(0), array(1)}).task.after = {};
  edges();
  const auto in_order = [&](TaskId first, TaskId second) {
    return describe_plan("graph", graph.mix, {"", {{.tasks = {first}}, {.tasks = {second}}}, true});
  };
  EXPECT_FALSE(adopt(in_order(0, 1)));
  EXPECT_TRUE(adopt(in_order(1, 0)));
}

TEST_F(GraphPlans, LeaveAGraphThatHasNothingToGain) {
  launch("scale", {array(0), array(1)});
  EXPECT_TRUE(by_model().steps.empty());
  launch("library_kernel", {});
  add(HostFunction());
  EXPECT_TRUE(by_model().steps.empty());
}

TEST_F(GraphPlans, KeepWorkOfUnknownLengthSideBySide) {
  launch_independent(100);
  launch("library_kernel", {}).task.after = {};
  add(HostFunction()).task.after = {};
  const Plan plan = by_model();
  std::vector<const Step*> calls;
  for (const Step& step : plan.steps) {
    if (!step.is_rewritable(graph.mix)) calls.push_back(&step);
  }
  ASSERT_EQ(calls.size(), 2);
  EXPECT_NE(calls[0]->lane, calls[1]->lane);
  EXPECT_TRUE(calls[0]->after.empty() && calls[1]->after.empty());
}

TEST(RandomGraphPlans, AreSound) {
  std::size_t changed = 0;
  for (unsigned seed = 0; seed < 12; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    Planned paper;
    paper.options.kernels_stay_in_allocations = seed % 2 == 0;
    const std::size_t streams = 1 + (random() % 5);
    for (std::size_t id = 0; id < 80; ++id) {
      const char* names[] = {"scale", "accumulate", "staged", "count", "chase", "with_gain"};
      const std::uintptr_t from = array(random() % 40);
      const std::uintptr_t to = array(40 + (random() % 40));
      if (random() % 20 == 0) {
        paper.copy(to, from);
      } else {
        paper.launch(names[random() % (id % 5 == 0 ? 6 : 4)], {from, to});
      }
      std::vector<std::size_t>& after = paper.snapshot.nodes.back().task.after;
      if (streams == 1 || random() % 8 != 0) after.clear();
      if (id >= streams) after.insert(after.begin(), id - streams);
    }
    changed += paper.by_model().steps.empty() ? 0 : 1;
    const Dependencies needed = find_dependencies(paper.graph.mix);
    for (const Plan& plan : plan_for_tuning(
             paper.graph, {paper.graph.mix, needed, paper.device, *paper.kernels.program})) {
      paper.expect_sound(plan);
    }
    EXPECT_NO_THROW(
        check_order(paper.graph.mix, paper.graph.given_edges, plan_as_given(paper.graph)));
  }
  EXPECT_GE(changed, 6);
}

}  // namespace
}  // namespace fatkernel::test
