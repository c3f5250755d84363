#include "harness/plan/block_chains.hpp"

#include <map>
#include <numeric>
#include <random>
#include <set>

#include <gmock/gmock.h>

#include "harness/plan/auto.hpp"
#include "harness/plan/chaining.hpp"
#include "harness/plan/check.hpp"
#include "harness/plan/explain.hpp"
#include "harness/plan/staging.hpp"
#include "tests/support/planning.hpp"
#include "tests/support/throws.hpp"

namespace fatkernel::test {
namespace {

/// Block b uses `size` elements from `first + b * stride`.
struct Sweep {
  BufferId buffer;
  std::int64_t first, stride, size;
};

struct ChainingCosts : FakeCosts {
  [[nodiscard]] bool coarsens() const override { return true; }
  [[nodiscard]] FusionCost fusion_cost(const std::set<std::string>& /*names*/) const override {
    return {"", 32, 1024, 40, 40};
  }
  [[nodiscard]] KernelTraits traits(const std::string& /*kernel*/) const override { return {32}; }
};

class Chains : public testing::Test {
 protected:
  Chains() { mix.buffers.assign(4, {.name = "b", .size = 1 << 20, .type = ElementType::u8}); }

  Task& add(unsigned blocks, Sweep from, Sweep to, unsigned threads = 256) {
    Task& task = mix.tasks.emplace_back("t", KernelLaunch{"k", {blocks}, {threads}});
    auto footprint = std::make_shared<Footprint>();
    for (const auto& [sweep, writes] : {std::pair(from, false), {to, true}}) {
      footprint->patterns.push_back({task.operands.size(),
                                     writes,
                                     true,
                                     {},
                                     {blocks, 1, 1},
                                     {sweep.stride, 0, 0},
                                     {{sweep.first, sweep.first + sweep.size}}});
      task.operands.push_back({{sweep.buffer, 0, 1 << 20}, writes ? Access::write : Access::read});
    }
    footprint->uses = sum_up(footprint->patterns);
    task.accesses = std::make_shared<TaskAccesses>(place_in_buffers(mix, task, footprint));
    sweeps.emplace_back(from, to);
    return task;
  }

  void add_elementwise(unsigned blocks, std::int64_t halo = 0, std::int64_t elements = 4096) {
    const std::int64_t own = elements / blocks;
    const BufferId from = mix.tasks.size() % 2;
    add(blocks, {from, 8 - halo, own, own + (2 * halo)}, {1 - from, 8, own, own});
  }

  Problem problem() { return {mix, dependencies = find_dependencies(mix), device, costs}; }

  std::vector<Step> planned() {
    const Problem own = problem();
    const TaskAnalysis analysis(own);
    const Grouping all(mix.tasks.size(), 0);
    const Plan plan{
        "", chain_tasks(analysis, {.sorts = all}, all, order_tasks(analysis, TaskOrder::by_level))};
    if (!plan.steps.empty()) check_plan(own, plan);
    return plan.steps;
  }

  ChainedTasks chain_all() {
    std::vector<TaskId> ids(mix.tasks.size());
    std::iota(ids.begin(), ids.end(), 0);
    return {mix, problem().dependencies, ids, costs, 0};
  }

  Mix mix;
  std::vector<std::pair<Sweep, Sweep>> sweeps;
  Dependencies dependencies;
  DeviceSpec device = nominal_h100();
  ChainingCosts costs;
};

TEST_F(Chains, FollowSlicesThroughBlocksOfDifferentSizesAndShareOneRun) {
  for (int level = 0; level < 6; ++level) add_elementwise(level % 2 == 0 ? 16 : 4);
  const std::vector<Step> steps = planned();
  ASSERT_EQ(steps.size(), 1);
  EXPECT_EQ(steps[0].form, Form::chains);
  EXPECT_EQ(steps[0].width, 4);
  const BlockChains chains = chain_all().schedule(4, 1);
  ASSERT_EQ(chains.runs.size(), 1);
  EXPECT_EQ(chains.runs[0].blocks, 4);
  EXPECT_EQ(chains.runs[0].items.size(), 6 * 4);
  EXPECT_THAT(explain(problem(), {"", steps})[0],
              testing::HasSubstr("4 block chains of up to 6 levels"));
}

TEST_F(Chains, AreNotMadeAcrossHalosUnlessTheWholeLevelFitsOneSm) {
  for (int level = 0; level < 4; ++level) add_elementwise(16, 1);
  EXPECT_THAT(planned(), testing::IsEmpty());
  mix.tasks.clear();
  for (int level = 0; level < 4; ++level) add_elementwise(4, 1);
  EXPECT_EQ(planned().size(), 1);
  EXPECT_EQ(chain_all().chains.size(), 1);
}

TEST_F(Chains, EndBeforeAWideTaskAndStartAgainWithIt) {
  for (const std::int64_t halo : {0, 0, 1, 0, 0}) add_elementwise(16, halo);
  mix.tasks.pop_back();
  mix.tasks.pop_back();
  add(16, {1, 8, 256, 256}, {2, 0, 256, 256});
  EXPECT_EQ(groups({"", planned()}), (std::vector<std::vector<TaskId>>{{0, 1}, {2, 3}}));
}

TEST_F(Chains, KeepAStatedWaitForAllBlocksEvenIfOtherEdgesImplyIt) {
  for (int level = 0; level < 3; ++level) add_elementwise(16);
  EXPECT_EQ(chain_all().chains.size(), 16);
  mix.series = {{{0}}, {{1}}, {{2}, {0}}};
  EXPECT_EQ(chain_all().chains.size(), 1);
  EXPECT_EQ(groups({"", planned()}), (std::vector<std::vector<TaskId>>{{0, 1}, {2}}));
}

TEST_F(Chains, TheCheckerRefusesATaskThatMayTouchAnythingAndAWidthThatDoesNotFit) {
  for (int level = 0; level < 2; ++level) add_elementwise(16);
  Plan plan{"", planned()};
  plan.steps[0].width = 5;
  EXPECT_THROW(check_plan(problem(), plan), InputError);
  plan.steps[0].width = 4;
  EXPECT_NO_THROW(check_plan(problem(), plan));
  mix.tasks[1].may_touch_anything = true;
  EXPECT_THROW(check_plan(problem(), plan), InputError);
}

TEST_F(Chains, HoldForMovedBuffersButNotForAShiftedReader) {
  for (int level = 0; level < 2; ++level) add_elementwise(16);
  const ChainedTasks before = chain_all();
  const auto holds_with = [&](std::vector<std::uintptr_t> first,
                              std::vector<std::uintptr_t> second) {
    TaskAccesses moved[] = {*before.accesses[0], *before.accesses[1]};
    moved[0].pointers = std::move(first);
    moved[1].pointers = std::move(second);
    std::vector<ChainTask> now = before.tasks;
    for (const std::size_t i : {0, 1}) now[i].accesses = &moved[i];
    return chains_hold(before.tasks, before.chain_of, now);
  };
  EXPECT_TRUE(holds_with({10'000, 50'000}, {50'000, 10'000}));
  EXPECT_TRUE(holds_with({10'000, 50'000}, {50'000, 90'000}));
  EXPECT_TRUE(holds_with({10'000, 10'000}, {10'000, 10'000}));
  EXPECT_FALSE(holds_with({10'000, 50'000}, {50'001, 10'000}));
  EXPECT_FALSE(holds_with({10'000, 50'000}, {50'000, 10'256}));
}

TEST_F(Chains, SeededSchedulesRunEachBlockOnceAndAfterAllThatItConflictsWith) {
  for (unsigned seed = 0; seed < 300; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    const auto below = [&](unsigned count) { return static_cast<std::int64_t>(random() % count); };
    mix.tasks.clear();
    sweeps.clear();
    for (std::int64_t count = 2 + below(7); count > 0; --count) {
      const auto draw = [&] {
        const std::int64_t stride = 4 << below(3);
        return Sweep{random() % 4, 4 * below(3) * below(2), stride,
                     stride - below(3) + (below(9) == 0)};
      };
      const Sweep from = draw();
      add(1 + below(12), from, draw());
    }
    planned();
    const BlockChains chains = chain_all().schedule(1 + below(4), 1 + below(3));

    using Block = std::pair<TaskId, std::int64_t>;
    std::map<Block, std::pair<std::size_t, std::size_t>>
        places;  // The launch's block, and the round.
    std::size_t launched = 0;
    for (const BlockChains::Run& run : chains.runs) {
      for (std::size_t place = 0; place < run.blocks; ++place, ++launched) {
        for (std::size_t i = 0; i < run.items.size(); ++i) {
          const auto [task, block, stride, piece] = run.items[i];
          if (run.items[i].is_idle()) continue;
          ASSERT_LT(block + (place * stride), mix.tasks[task].blocks());
          ASSERT_TRUE(
              places.try_emplace({task, block + (place * stride)}, launched, i / chains.width)
                  .second);
        }
      }
    }
    std::size_t blocks = 0;
    for (const Task& task : mix.tasks) blocks += task.blocks();
    ASSERT_EQ(places.size(), blocks);
    const auto meet = [](Sweep one, std::int64_t own, Sweep other, std::int64_t theirs) {
      const std::int64_t gap =
          other.first + (theirs * other.stride) - one.first - (own * one.stride);
      return one.buffer == other.buffer && gap < one.size && -gap < other.size;
    };
    for (const auto& [first, early] : places) {
      for (const auto& [second, late] : places) {
        const auto& [one, other] = std::tie(sweeps[first.first], sweeps[second.first]);
        const auto meets = [&, own = first.second, theirs = second.second](Sweep a, Sweep b) {
          return meet(a, own, b, theirs);
        };
        if (first.first >= second.first ||
            !(meets(one.second, other.first) || meets(one.first, other.second) ||
              meets(one.second, other.second))) {
          continue;
        }
        ASSERT_EQ(early.first, late.first);
        ASSERT_LT(early.second, late.second);
      }
    }
  }
}

}  // namespace
}  // namespace fatkernel::test
