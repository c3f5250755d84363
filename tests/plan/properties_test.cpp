#include <algorithm>
#include <random>

#include <fatkernel/detail/queue.hpp>

#include "harness/model/errors.hpp"
#include "harness/plan/auto.hpp"
#include "harness/plan/check.hpp"
#include "harness/plan/explain.hpp"
#include "tests/support/planning.hpp"

namespace fatkernel::test {
namespace {

class RandomMixes : public PlanningTest {
 protected:
  /// Every strategy's plans, and the proposals that `auto` pruned.
  std::vector<Plan> all_plans(const Problem& drawn) {
    std::vector<Plan> plans;
    for (const Strategy& strategy : strategies()) {
      if (strategy.name == "partitioned" && device.sm_groups == 0) continue;
      const std::vector<Plan> own = strategy.plan(drawn);
      EXPECT_FALSE(own.empty()) << strategy.name;
      plans.insert(plans.end(), own.begin(), own.end());
    }
    propose_plans(TaskAnalysis(drawn), true, [&](const Plan& plan) { plans.push_back(plan); });
    return plans;
  }

  /// Builds the launch's real table, and looks every block up in it.
  void expect_each_block_once(const Step& step, const Dependencies& dependencies) {
    const Dependencies order = dependencies_among(step.tasks, dependencies);
    detail::QueueBuilder queue;
    std::vector<std::vector<int>> runs;
    for (std::size_t i = 0; i < step.tasks.size(); ++i) {
      const Extent grid = launch(step.tasks[i]).grid;
      if (grid.volume() > 500) return;
      queue.add(0, {}, {grid.x, grid.y, grid.z}, 32, 0, order[i]);
      runs.emplace_back(grid.volume());
    }
    std::vector<std::byte> image = queue.image(step.dispatch);
    const detail::QueueView view = queue.view(image.data(), step.dispatch, false);
    for (std::uint32_t block = 0; block < view.blocks; ++block) {
      const detail::Assignment work = detail::find_assignment(view.table, block);
      ++runs.at(work.task()).at(work.block);
    }
    for (const std::vector<int>& task : runs) EXPECT_EQ(task, std::vector(task.size(), 1));
  }
};

TEST_F(RandomMixes, EveryPlanRunsEachBlockOnceKeepsEveryEdgeAndFitsTheDevice) {
  std::set<std::string> seen;
  for (unsigned seed = 0; seed < 96; ++seed) {
    draw(seed);
    const Problem& drawn = problem();
    std::set<std::vector<TaskId>> tables;
    for (const Plan& plan : all_plans(drawn)) {
      SCOPED_TRACE("seed " + std::to_string(seed) + ", " + plan.summary);
      ASSERT_EQ(fault_in(plan), "");
      ASSERT_NO_THROW(check_plan(drawn, plan));
      for (const Step& step : plan.steps) {
        if (step.fused() && tables.insert(step.tasks).second) {
          expect_each_block_once(step, drawn.dependencies);
        }
      }
      for (const char* word :
           {", work queue", ", persistent", "overlapped", "independent parts", "own SMs", "spread",
            "paired", "memory work", "late levels", "prefetching"}) {
        if (plan.summary.find(word) != std::string::npos) seen.insert(word);
      }
    }
  }
  EXPECT_EQ(seen.size(), 10U) << "the mixes must reach every sort of plan: "
                              << testing::PrintToString(seen);
}

TEST_F(RandomMixes, MutatedPlansStaySoundAndCanBeExplained) {
  for (unsigned seed = 1; seed < 24; ++seed) {
    draw(seed);
    const Problem& drawn = problem();
    const TaskAnalysis analysis(drawn);
    std::mt19937 random(seed);
    for (Plan& plan : plan_auto(drawn)) {
      SCOPED_TRACE("seed " + std::to_string(seed) + ", " + plan.summary);
      const std::vector<Mutation> mutations = mutations_for(analysis, plan);
      for (int i = 0; i < 6 && !mutations.empty(); ++i)
        mutations[random() % mutations.size()](plan);
      ASSERT_EQ(fault_in(plan), "");
      ASSERT_NO_THROW(check_plan(drawn, plan));
      EXPECT_LE(explain(drawn, plan).size(), 14U);
    }
  }
}

TEST_F(RandomMixes, TheCheckerAcceptsNoDamagedPlanThatIsUnsound) {
  int refused = 0;
  for (unsigned seed = 2; seed < 48; ++seed) {
    draw(seed);
    const Problem& drawn = problem();
    std::mt19937 random(seed);
    for (Plan& plan : plan_auto(drawn)) {
      if (plan.steps.empty()) continue;
      Step& step = plan.steps[random() % plan.steps.size()];
      Step& other = plan.steps[random() % plan.steps.size()];
      const std::vector<std::function<void()>> damage = {
          [&] { step.after.clear(); },
          [&] { ++step.lane; },
          [&] { step.start = static_cast<Start>(random() % 3); },
          [&] { step.form = static_cast<Form>(random() % 3); },
          [&] { std::swap(step.tasks.back(), other.tasks.front()); },
          [&] { std::ranges::reverse(step.tasks); },
          [&] { step.tasks.push_back(other.tasks.front()); },
          [&] { step.tasks.pop_back(); },
          [&] { step.min_shared_bytes = 1 << 20; }};
      damage[random() % damage.size()]();
      if (fault_in(plan).empty()) continue;
      ASSERT_THROW(check_plan(drawn, plan), InputError) << seed << ": " << fault_in(plan);
      ++refused;
    }
  }
  EXPECT_GT(refused, 100);
}

}  // namespace
}  // namespace fatkernel::test
