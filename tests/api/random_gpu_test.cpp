#include "tests/api/graph_test.hpp"
#include "tests/api/random_program.hpp"

namespace fatkernel::test {
namespace {

class RandomGraphGpu : public GraphTest {
 protected:
  void expect_right_and_mostly_changed(const std::vector<unsigned>& seeds, Variety variety,
                                       int replays) {
    std::size_t changed = 0;
    std::string reasons;
    for (const unsigned seed : seeds) {
      SCOPED_TRACE(testing::Message() << "seed " << seed);
      memory = {};
      const RandomProgram program(seed, variety, memory);
      const Snapshot want = run(program.graph.get(), replays);
      for (const Knowledge knowledge : all_knowledge) {
        SCOPED_TRACE(knowledge);
        const OptimizedGraph result = optimize(program.graph.get(), options_for(knowledge));
        EXPECT_TRUE(gives(want, result, replays))
            << "A second run of the original differs from its first in ["
            << differences(run(program.graph.get(), replays), want) << "]";
        if (result.account().changed) {
          ++changed;
        } else {
          reasons += (testing::Message() << "seed " << seed << ", " << knowledge << ":\n"
                                         << result.account().text)
                         .GetString();
        }
      }
    }
    EXPECT_GT(2 * changed, seeds.size() * std::size(all_knowledge)) << reasons;
  }
};

TEST_F(RandomGraphGpu, EveryKindOfNodeGivesTheOriginalsBitsOverAThousandReplays) {
  expect_right_and_mostly_changed({0, 1, 2, 5}, Variety::every_kind, 1000);
}

TEST_F(RandomGraphGpu, MoreSeedsGiveTheOriginalsBitsOverAFewReplays) {
  expect_right_and_mostly_changed({6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17}, Variety::some_kinds,
                                  few_replays);
}

TEST_F(RandomGraphGpu, ATunedGraphGivesTheOriginalsBits) {
  constexpr unsigned seed = 18;
  constexpr int replays = 200;
  SCOPED_TRACE(testing::Message() << "seed " << seed);
  const RandomProgram program(seed, Variety::every_kind, memory);
  const Snapshot want = run(program.graph.get(), replays);

  const OptimizedGraph result = optimize(program.graph.get(), tuning_options());
  EXPECT_EQ(differences(memory.snapshot(), want), "") << result.account().text;
  EXPECT_TRUE(result.account().original_us.has_value()) << result.account().text;
  EXPECT_TRUE(gives(want, result, replays));
}

}  // namespace
}  // namespace fatkernel::test
