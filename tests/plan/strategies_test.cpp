#include <map>
#include <set>

#include <gmock/gmock.h>

#include "bench/experiment.hpp"
#include "harness/plan/strategy.hpp"
#include "tests/support/random_mix.hpp"

namespace fatkernel::test {
namespace {

using testing::ElementsAre;

/// Fuses anything but the kernel `refused`, in blocks of up to 512 threads.
class FakeCosts : public FusionCosts {
 public:
  [[nodiscard]] FusionQuote quote(const std::set<std::string>& kernels) const override {
    if (kernels.contains(refused)) return {.refusal = "refused"};
    return {.registers = 10 * static_cast<int>(kernels.size()), .max_block_threads = 512};
  }
  std::string refused;
};

class Strategies : public testing::Test {
 protected:
  template <class Planner>
  [[nodiscard]] std::vector<Plan> plans(const Planner& planner) const {
    return planner({builder.mix, find_dependencies(builder.mix), {}, costs, max_streams});
  }
  KernelLaunch& launch(TaskId task) { return std::get<KernelLaunch>(builder.mix.tasks[task].work); }

  bench::MixBuilder builder;
  FakeCosts costs;
  std::size_t max_streams = no_limit;
};

std::vector<std::vector<TaskId>> groups(const Plan& plan) {
  std::vector<std::vector<TaskId>> result;
  result.reserve(plan.steps.size());
  for (const Step& step : plan.steps) result.push_back(step.tasks);
  return result;
}

std::vector<std::size_t> lanes(const Plan& plan) {
  std::vector<std::size_t> result;
  result.reserve(plan.steps.size());
  for (const Step& step : plan.steps) result.push_back(step.lane);
  return result;
}

/// Each task runs once, and starts only after every earlier task that it conflicts with has ended.
void expect_sound(const Mix& mix, const Plan& plan) {
  std::vector<std::set<TaskId>> ended_by(plan.steps.size());
  std::map<std::size_t, StepId> last_on_lane;
  std::multiset<TaskId> run;
  for (StepId id = 0; id < plan.steps.size(); ++id) {
    const Step& step = plan.steps[id];
    std::vector<StepId> waits = step.after;
    if (last_on_lane.contains(step.lane)) waits.push_back(last_on_lane[step.lane]);
    ASSERT_EQ(std::set(waits.begin(), waits.end()).size(), waits.size()) << "a repeated edge";
    for (const StepId earlier : waits) {
      ASSERT_LT(earlier, id);
      ended_by[id].insert(ended_by[earlier].begin(), ended_by[earlier].end());
    }
    for (const TaskId task : step.tasks) {
      for (TaskId earlier = 0; earlier < task; ++earlier) {
        ASSERT_TRUE(!conflict(mix, earlier, task) || ended_by[id].contains(earlier));
      }
    }
    ended_by[id].insert(step.tasks.begin(), step.tasks.end());
    run.insert(step.tasks.begin(), step.tasks.end());
    last_on_lane[step.lane] = id;
  }
  for (TaskId task = 0; task < mix.tasks.size(); ++task) ASSERT_EQ(run.count(task), 1U);
}

TEST_F(Strategies, EveryPlanOfARandomMixRunsEachTaskOnceAndKeepsEveryEdge) {
  for (unsigned seed = 0; seed < 100; ++seed) {
    builder.mix = random_mix(seed, seed % 40);
    costs.refused = seed % 2 == 0 ? "triad" : "";
    max_streams = seed % 3 == 0 ? no_limit : 1 + (seed % 5);
    for (const Strategy& strategy : strategies()) {
      SCOPED_TRACE(strategy.name + ", seed " + std::to_string(seed));
      const std::vector<Plan> candidates = plans(strategy.plan);
      ASSERT_FALSE(candidates.empty());
      for (const Plan& plan : candidates) expect_sound(builder.mix, plan);
    }
  }
}

TEST_F(Strategies, StreamsGivesEachChainItsOwnUnlessCapped) {
  const Range first = builder.bias_add(10);
  const Range second = builder.bias_add(10);
  builder.saxpy(10);
  builder.triad(second);
  builder.triad(first);
  EXPECT_THAT(lanes(plans(plan_streams).at(0)), ElementsAre(0, 1, 2, 1, 0));
  EXPECT_THAT(lanes(plans(plan_serial).at(0)), testing::Each(0));
  max_streams = 2;
  EXPECT_THAT(lanes(plans(plan_streams).at(0)), ElementsAre(0, 1, 0, 1, 0));
  EXPECT_EQ(plans(plan_streams).at(0).summary, "2 streams");
}

TEST_F(Strategies, GraphOffersOneEightThirtyTwoAndAllBranchesWhateverTheStreamCap) {
  const auto widths = [&](std::size_t tasks) {
    builder = {};
    bench::add_swarm(builder, tasks);
    std::vector<std::size_t> result;
    for (const Plan& plan : plans(plan_graph)) {
      EXPECT_TRUE(plan.as_graph);
      result.push_back(std::ranges::max(lanes(plan)) + 1);
    }
    return result;
  };
  max_streams = 2;
  EXPECT_THAT(widths(48), ElementsAre(1, 8, 32, 48));
  EXPECT_THAT(widths(8), ElementsAre(1, 8));
  EXPECT_THAT(widths(3), ElementsAre(1, 3));
}

TEST_F(Strategies, FatIsOneLaunchPerLevelInTheGivenOrder) {
  const Range first = builder.bias_add(10);
  const Range second = builder.saxpy(10);
  ASSERT_EQ(plans(plan_fat).size(), 1U);
  EXPECT_EQ(plans(plan_fat).at(0).summary, "20 registers");
  builder.triad(second);
  builder.triad(first);
  builder.dot(10);
  const std::vector<Plan> candidates = plans(plan_fat);
  ASSERT_EQ(candidates.size(), 2U);
  EXPECT_THAT(groups(candidates[0]), ElementsAre(ElementsAre(0, 1, 4), ElementsAre(2, 3)));
  EXPECT_FALSE(candidates[0].as_graph);
  EXPECT_TRUE(candidates[1].as_graph);
}

TEST_F(Strategies, FatDoesNotFuseAcrossAnUnfusableTask) {
  costs.refused = "triad";
  builder.bias_add(builder.triad(builder.bias_add(10)));
  builder.bias_add(builder.bias_add(builder.bias_add(10)));
  EXPECT_THAT(groups(plans(plan_fat).at(0)),
              ElementsAre(ElementsAre(0, 3), ElementsAre(1), ElementsAre(4), ElementsAre(2, 5)));
}

TEST_F(Strategies, FatLeavesOutWhatOneLaunchCannotHold) {
  costs.refused = "triad";
  builder.triad(10);
  for (int i = 0; i < 5; ++i) builder.bias_add(10);
  builder.mix.tasks[2].work = LibraryCall();
  launch(3).block = {1024};
  launch(4).grid = {0x7fffffff};
  EXPECT_THAT(groups(plans(plan_fat).at(0)),
              ElementsAre(ElementsAre(0), ElementsAre(1, 5), ElementsAre(2), ElementsAre(3),
                          ElementsAre(4)));
}

}  // namespace
}  // namespace fatkernel::test
