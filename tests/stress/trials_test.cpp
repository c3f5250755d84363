// What the stress tests will run, as far as that can be checked without a GPU.
#include "tests/support/trials.hpp"

#include <set>

#include <gmock/gmock.h>

#include "bench/declared_costs.hpp"
#include "tests/stress/stress.hpp"
#include "tests/support/corpus.hpp"

namespace fatkernel::test {
namespace {

/// The fixed strategies and the forms of launch that the plans have.
void note_sorts(const std::vector<Plan>& plans, std::set<std::string>& sorts) {
  for (const Plan& plan : plans) {
    sorts.insert(plan.modelled_us ? "auto" : plan.summary.substr(0, plan.summary.find(':')));
    for (const Step& step : plan.steps) {
      if (step.form == Form::tickets) sorts.insert("tickets");
      if (step.form == Form::resident) sorts.insert("resident");
      if (step.form == Form::chains) sorts.insert("chains");
      if (step.start == Start::early) sorts.insert("early");
    }
  }
}

std::set<std::string> every_sort() {
  std::set<std::string> sorts = {"tickets", "resident", "early"};
  for (const Strategy& strategy : strategies()) sorts.insert(strategy.name);
  return sorts;
}

TEST(Trials, BuiltInMixesHaveSoundPlansOfEverySort) {
  std::set<std::string> sorts;
  for (unsigned seed = 0; seed < 100; ++seed) {
    ASSERT_NO_THROW(note_sorts(
        draw_plans(draw_builtin_mix(seed), nominal_h100(), bench::declared_costs(), seed), sorts))
        << "seed " << seed;
  }
  EXPECT_EQ(sorts, every_sort());
}

TEST(Trials, SplicedMixesReachEveryKernelAndHaveSoundPlansOfEverySort) {
  for (const char* name : {"fusable.yaml", "chains.yaml"}) {
    const LoadedFile loaded(name, nominal_h100());
    std::set<std::string> sorts;
    std::set<std::string> drawn;
    for (unsigned seed = 0; seed < 100; ++seed) {
      SCOPED_TRACE(testing::Message() << name << ", seed " << seed);
      const Mix mix = draw_mix_from(loaded.file.mix, seed);
      ASSERT_NO_THROW(note_sorts(draw_plans(mix, nominal_h100(), loaded.program, seed), sorts));
      for (const Task& task : mix.tasks) drawn.insert(task.what());
    }
    EXPECT_EQ(sorts.erase("chains"), 1) << name;
    EXPECT_EQ(sorts, every_sort()) << name;
    for (const Task& task : loaded.file.mix.tasks)
      EXPECT_THAT(drawn, testing::Contains(task.what()));
  }
}

TEST(Trials, BothRingsAreChainsThatMayRunAsOneLaunch) {
  const LoadedFile loaded(ring_file, nominal_h100());
  for (const Mix& ring : {builtin_ring(), loaded.file.mix}) {
    const Dependencies dependencies = find_dependencies(ring);
    for (TaskId id = 1; id < 4; ++id) EXPECT_THAT(dependencies.at(id), testing::Contains(id - 1));
    EXPECT_EQ(ring.tasks.back().operands.back().range.buffer, 0U);
  }
  EXPECT_NO_THROW(ring_plans(builtin_ring(), nominal_h100(), bench::declared_costs()));
  EXPECT_NO_THROW(ring_plans(loaded.file.mix, nominal_h100(), loaded.program));
}

TEST(Trials, TheBuiltInRingGainsWhatItShouldInARun) {
  const Mix ring = builtin_ring();
  float sum = 0;
  const ReadOperand read = [&](std::size_t operand, std::size_t) { return operand == 0 ? sum : 1; };
  for (const Task& task : ring.tasks) sum = task.operands.back().reference(read, 0).value;
  EXPECT_EQ(sum, ring_gain_per_run);
}

}  // namespace
}  // namespace fatkernel::test
