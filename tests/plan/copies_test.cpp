#include "bench/overlap_baselines.hpp"
#include "harness/model/errors.hpp"
#include "harness/plan/check.hpp"
#include "harness/plan/explain.hpp"
#include "harness/plan/lanes.hpp"
#include "tests/support/planning.hpp"
#include "tests/support/throws.hpp"

namespace fatkernel::test {
namespace {

using testing::ElementsAre;

/// Two uploads, a kernel that needs both, and a download.
class PlansWithCopies : public PlanningTest {
 protected:
  PlansWithCopies() {
    const Range host = builder.input("host", 64, Space::pinned);
    const Range in = builder.output("in", 64);
    for (std::size_t i = 0; i < 2; ++i) builder.copy(host.part(i, 2), in.part(i, 2));
    const Range out = builder.triad(in);
    builder.copy(out, builder.output("result", 64, Space::pinned));
  }
};

TEST_F(PlansWithCopies, EveryStrategyKeepsThemInOrder) {
  for (const Plan& plan : plan_auto(problem())) EXPECT_EQ(fault_in(plan), "") << plan.summary;
}

TEST_F(PlansWithCopies, CopiesMayShareAStepOnlyWithEachOther) {
  const Plan joined{"", {{.tasks = {0, 1}}, {.tasks = {2}}, {.tasks = {3}, .blocking = true}}};
  EXPECT_NO_THROW(check_plan(problem(), joined));
  EXPECT_THAT(explain(problem(), joined),
              testing::Contains("Left out 3 copy: only kernels can be fused."));
  const auto checking = [&](const Plan& plan) {
    return [this, plan] { check_plan(problem(), plan); };
  };
  EXPECT_THAT(checking({"", joined.steps, true}),
              throws<InputError>("step 2: the host cannot wait"));
  EXPECT_THAT(checking({"", {{.tasks = {0, 1, 2}}}}),
              throws<InputError>("both copies and kernels"));
  EXPECT_THAT(checking({"", {{.tasks = {0, 1}, .form = Form::tickets}}}),
              throws<InputError>("only kernels can be in a work queue"));
}

TEST_F(PlansWithCopies, TheBaselinesKeepTheirLanesAndTheirOwnEdges) {
  Plan plan = linked_plan("",
                          {{.tasks = {0}},
                           {.tasks = {1}, .lane = 1},
                           {.tasks = {2}, .lane = 2},
                           {.tasks = {3}, .lane = 3}},
                          problem().dependencies);
  EXPECT_THAT(plan.steps[2].after, ElementsAre(1, 0));
  plan.steps[3].after.push_back(1);
  const auto [kernels, others] = bench::split_off_kernels(builder.mix, plan);
  EXPECT_THAT(kernels.steps, ElementsAre(Step{.tasks = {2}, .lane = 2}));
  EXPECT_THAT(others.steps, ElementsAre(plan.steps[0], plan.steps[1],
                                        Step{.tasks = {3}, .lane = 3, .after = {1}}));
}

}  // namespace
}  // namespace fatkernel::test
