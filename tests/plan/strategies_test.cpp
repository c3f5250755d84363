#include "bench/experiment.hpp"
#include "harness/model/errors.hpp"
#include "tests/support/planning.hpp"
#include "tests/support/throws.hpp"

namespace fatkernel::test {
namespace {

using testing::ElementsAre;

class Strategies : public PlanningTest {
 protected:
  std::vector<Plan> plans(std::vector<Plan> (*strategy)(const Problem&)) {
    return strategy(problem());
  }
};

std::vector<std::size_t> lanes(const Plan& plan) {
  std::vector<std::size_t> result;
  result.reserve(plan.steps.size());
  for (const Step& step : plan.steps) result.push_back(step.lane);
  return result;
}

TEST_F(Strategies, StreamsGivesEachChainItsOwnUnlessCapped) {
  const Range first = builder.bias_add(10);
  const Range second = builder.bias_add(10);
  builder.saxpy(10);
  builder.triad(second);
  builder.triad(first);
  EXPECT_THAT(lanes(plans(plan_streams).at(0)), ElementsAre(0, 1, 2, 1, 0));
  EXPECT_THAT(lanes(plans(plan_serial).at(0)), testing::Each(0));
  planner.max_streams = 2;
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
  planner.max_streams = 2;
  EXPECT_THAT(widths(48), ElementsAre(1, 8, 32, 48));
  EXPECT_THAT(widths(8), ElementsAre(1, 8));
  EXPECT_THAT(widths(3), ElementsAre(1, 3));
}

TEST_F(Strategies, FatIsOneLaunchPerLevelInTheGivenOrder) {
  const Range first = builder.bias_add(10);
  const Range second = builder.saxpy(10);
  ASSERT_EQ(plans(plan_fat).size(), 1U);
  EXPECT_EQ(plans(plan_fat).at(0).summary, "48 registers");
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
  launch(5).grid = {0x7fffffff};
  EXPECT_THAT(groups(plans(plan_fat).at(0)),
              ElementsAre(ElementsAre(0), ElementsAre(1, 4), ElementsAre(2), ElementsAre(3),
                          ElementsAre(5)));
}

TEST_F(Strategies, PersistentIsOneQueueLevelByLevelAroundWhatCannotStay) {
  builder.triad(builder.bias_add(10));
  const Range last = builder.saxpy(10);
  const Plan one = plans(plan_persistent).at(0);
  EXPECT_THAT(groups(one), ElementsAre(ElementsAre(0, 2, 1)));
  EXPECT_EQ(one.steps[0].form, Form::resident);
  builder.bias_add(last);
  costs.kernels["saxpy"].no_loop = "it leaves early";
  const Plan three = plans(plan_persistent).at(0);
  EXPECT_THAT(groups(three), ElementsAre(ElementsAre(0, 1), ElementsAre(2), ElementsAre(3)));
  EXPECT_FALSE(three.steps[1].fused());
}

TEST_F(Strategies, PartitionedGivesTheUsersGroupsTheirSmsAndTheRestToTheOthers) {
  bench::add_swarm(builder, 6);
  planner.partitions = {{{"dot"}, 8}, {{"sgemm_small", "triad[4]"}, 20}};
  const Plan plan = plans(plan_partitioned).at(0);
  EXPECT_THAT(plan.partition_sms, ElementsAre(20, 132 - 24));
  std::vector<int> partitions;
  partitions.reserve(plan.steps.size());
  for (const Step& step : plan.steps) partitions.push_back(step.partition.value());
  EXPECT_THAT(partitions, ElementsAre(1, 1, 0, 1, 0, 0));
  planner.partitions[1].sms = 132;
  EXPECT_THAT([&] { plans(plan_partitioned); }, throws<InputError>("leaves no SMs"));
}

TEST_F(Strategies, PartitionedGivesAFewLongBlocksAnSmEach) {
  builder.bias_add(1 << 24);
  builder.sgemm(bench::Tile::large, 640);
  EXPECT_THAT(plans(plan_partitioned).at(0).partition_sms, ElementsAre(32, 100));
}

TEST_F(Strategies, PartitionedSaysWhenTheDriverLacksGreenContextsAndAutoDoesWithout) {
  builder.triad(10);
  device.sm_groups = 0;
  EXPECT_THAT([&] { plans(plan_partitioned); }, throws<UnsupportedError>("no green contexts"));
  for (const Plan& plan : plans(plan_auto)) EXPECT_TRUE(plan.partition_sms.empty());
}

}  // namespace
}  // namespace fatkernel::test
