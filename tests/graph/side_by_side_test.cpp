#include "harness/plan/side_by_side.hpp"

#include <algorithm>
#include <random>

#include <gmock/gmock.h>

#include "harness/plan/lanes.hpp"

namespace fatkernel::test {
namespace {

/// reaches[later][earlier]
std::vector<std::vector<bool>> closure_of(const Dependencies& edges) {
  std::vector reaches(edges.size(), std::vector<bool>(edges.size()));
  for (TaskId task = 0; task < edges.size(); ++task) {
    for (const TaskId earlier : edges[task]) {
      reaches[task][earlier] = true;
      for (TaskId other = 0; other < earlier; ++other) {
        if (reaches[earlier][other]) reaches[task][other] = true;
      }
    }
  }
  return reaches;
}

Dependencies nearly_a_chain(std::mt19937& random, std::size_t tasks) {
  Dependencies edges(tasks);
  for (TaskId task = 1; task < tasks; ++task) {
    if (task > 2 && random() % 4 == 0) edges[task].push_back(task - 2 - (random() % 2));
    if (random() % 8 != 0) edges[task].push_back(task - 1);
  }
  return edges;
}

TEST(SideBySide, AgreesWithTheTransitiveClosure) {
  for (unsigned seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    const Dependencies edges = nearly_a_chain(random, seed % 10 == 0 ? 150 : 9);
    const auto reaches = closure_of(edges);
    std::vector<TaskId> slow;
    Plan plan;
    for (TaskId task = 0; task < edges.size(); ++task) {
      bool has_company = false;
      for (TaskId other = 0; other < edges.size(); ++other) {
        has_company =
            has_company || (other != task && !reaches[task][other] && !reaches[other][task]);
      }
      EXPECT_EQ(first_with_company(edges, {task}).has_value(), has_company) << task;
      if (random() % 2 == 0) slow.push_back(task);
      plan.steps.push_back({.tasks = {task}});
    }

    const std::vector<std::size_t> sorts = sort_by_ancestors(edges, slow);
    bool serial_adds = false;
    for (TaskId task = 1; task < edges.size(); ++task) {
      const auto is_common = [&](TaskId one) {
        return reaches[task][one] == reaches[task - 1][one];
      };
      EXPECT_EQ(sorts[task] == sorts[task - 1], std::ranges::all_of(slow, is_common));
      for (const TaskId one : slow)
        serial_adds = serial_adds || (one < task && !reaches[task][one]);
    }
    EXPECT_EQ(adds_no_wait(plan, edges, slow), !serial_adds);
    deal_to_lanes(plan.steps, edges, no_limit);
    EXPECT_TRUE(adds_no_wait(plan, edges, slow));
  }
}

TEST(SideBySide, OnlyOneLaneWithoutOverlapHasAFixedOrder) {
  Plan plan{"", {{.tasks = {2, 0}, .lane = 1}, {.tasks = {1}, .lane = 1, .start = Start::early}}};
  EXPECT_THAT(fixed_order(plan), testing::Optional(testing::ElementsAre(2, 0, 1)));
  plan.steps[1].start = Start::beside;
  EXPECT_EQ(fixed_order(plan), std::nullopt);
  plan.steps[1] = {.tasks = {1}, .lane = 0};
  EXPECT_EQ(fixed_order(plan), std::nullopt);
}

}  // namespace
}  // namespace fatkernel::test
