// Graphs whose nodes a framework has declared, and their plans by the critical path.
#include <algorithm>
#include <random>

#include <gmock/gmock.h>

#include "harness/model/errors.hpp"
#include "harness/plan/check.hpp"
#include "harness/plan/critical_path.hpp"
#include "harness/plan/graph/account.hpp"
#include "harness/plan/graph/graph_plans.hpp"
#include "harness/plan/lower.hpp"
#include "tests/graph/paper_graph.hpp"

namespace fatkernel::test {
namespace {

class FrameworkGraph : public testing::Test, public PaperGraph {
 protected:
  static AddressRange whole(std::size_t number) { return {array(number), array(number + 1)}; }

  /// An operator from one array to another. `scale` has PTX, and touches only their starts.
  GraphNode& call(const std::string& symbol, std::size_t from, std::size_t to, double us = 2) {
    GraphNode& node = launch(symbol, {array(from), array(to)});
    node.operator_name = "aten::" + symbol;
    node.is_declared_broadly = true;
    node.task.graph_node = &graph;  // Any handle serves.
    node.declaration = snapshot.declarations.size();
    snapshot.declarations.push_back({{whole(from)}, {whole(to)}});
    timings.push_back({us, us});
    return node;
  }

  Problem problem() {
    dependencies = edges();
    return {graph.mix, dependencies, device, *kernels.program, {}, timings};
  }

  Executable lowered(const Plan& plan) { return lower(graph.mix, plan, *kernels.program, {}); }

  std::vector<TaskTiming> timings;
  Dependencies dependencies;
};

TEST_F(FrameworkGraph, NamesKernelsWithoutPtxAfterTheirOperators) {
  call("gemm", 0, 1);
  call("scale", 0, 2);
  EXPECT_EQ(edges(), Dependencies(2));
  EXPECT_EQ(graph.mix.tasks[0].name, "aten::gemm[0]");
  EXPECT_EQ(graph.mix.tasks[1].name, "scale[1]");
}

TEST_F(FrameworkGraph, NarrowsADeclarationToTheFootprintWhereThatIsKnown) {
  call("scale", 0, 1);
  call("gemm", 2, 3);
  snapshot.declarations.back().reads = {{array(1) + 4096, array(2)}};
  call("gemm", 1, 4);
  call("gather", 5, 6);
  call("gemm", 7, 5);
  EXPECT_EQ(edges(), Dependencies({{}, {}, {0}, {}, {3}}));
}

TEST_F(FrameworkGraph, KeepsAllTheEdgesOfWhatIsNotVouchedFor) {
  call("gemm", 0, 1);
  add(Memset{whole(2), true}).peculiarity = unvouched;
  call("gemm", 3, 4);
  EXPECT_EQ(edges(), Dependencies({{}, {0}, {1}}));
  EXPECT_THAT(describe_limits(graph), testing::Contains(testing::HasSubstr("a collective")));
}

TEST_F(FrameworkGraph, NeitherSavesNorComparesTemporaries) {
  temporaries = {{std::bit_cast<void*>(array(1)), array_bytes}};
  call("gemm", 0, 1);
  call("gemm", 1, 2);
  const Mix mix = with_all_outputs(import());
  ASSERT_EQ(mix.buffers.size(), 2U);
  EXPECT_TRUE(mix.buffers[0].is_temporary);
  EXPECT_EQ(mix.buffers[0].init.kind, Init::Kind::constant);
  EXPECT_THAT(written_buffers(mix), testing::ElementsAre(false, true));
}

TEST_F(FrameworkGraph, GivesTheLongestMeasuredPathALaneToItself) {
  for (std::size_t side = 0; side < 4; ++side) call("gemm", 0, 10 + side, 3);
  for (std::size_t link = 0; link < 3; ++link) call("gemm", link, link + 1, 10);
  const Problem timed = problem();
  std::vector<Step> alone;
  alone.reserve(timings.size());
  for (TaskId task = 0; task < timings.size(); ++task) alone.push_back({.tasks = {task}});
  const Plan plan = schedule_steps(TaskAnalysis(timed), alone, 2);
  EXPECT_EQ(plan.summary, "by critical path on 2 branches");
  EXPECT_EQ(plan.modelled_us, 33);
  for (const Step& step : plan.steps) {
    EXPECT_EQ(step.lane, step.tasks.front() < 4 ? 1U : 0U);
    EXPECT_THAT(step.after, testing::IsEmpty());
  }
}

TEST_F(FrameworkGraph, StartsALibrarysKernelEarlyOnlyIfThatWaitsForAnyPredecessor) {
  call("gemm", 0, 1);
  call("gemm", 1, 2);
  call("scale", 2, 3);
  Plan plan{"", {{.tasks = {0}}, {.tasks = {1}}, {.tasks = {2}, .start = Start::early}}, true};
  check_plan(problem(), plan);
  plan.steps[1].start = Start::early;
  for (const OwnWait wait : {OwnWait::unknown, OwnWait::for_given}) {
    snapshot.nodes[1].task.own_wait = wait;
    EXPECT_THROW(check_plan(problem(), plan), InputError);
  }
  snapshot.nodes[1].task.own_wait = OwnWait::for_any;
  check_plan(problem(), plan);
  const auto count_programmatic = [](const Executable& executable) {
    return std::ranges::count(executable.edges, EdgeKind::programmatic, &Executable::Edge::kind);
  };
  EXPECT_EQ(count_programmatic(lowered(plan)), 2);
  // Events then stand between them.
  EXPECT_EQ(count_programmatic(lower(graph.mix, plan, *kernels.program, {.records_events = true})),
            0);
}

TEST_F(FrameworkGraph, EveryPlanOfRandomGraphsPassesTheCheck) {
  for (unsigned seed = 0; seed < 20; ++seed) {
    std::mt19937 random(seed);
    snapshot.nodes.clear();
    snapshot.declarations.clear();
    timings.clear();
    for (int task = 0; task < 60; ++task) {
      const std::size_t from = random() % 20;
      const std::size_t to = random() % 20;
      const auto us = static_cast<double>(random() % 12);
      call(random() % 3 == 0 ? "scale" : "gemm", from, to, us).task.own_wait =
          random() % 2 == 0 ? OwnWait::for_any : OwnWait::unknown;
    }
    const Problem timed = problem();
    const std::vector<Plan> plans = plan_for_framework(graph, timed);
    ASSERT_GT(plans.size(), 3U);
    for (const Plan& plan : plans) EXPECT_NO_THROW(check_plan(timed, plan)) << plan.summary;
  }
}

}  // namespace
}  // namespace fatkernel::test
