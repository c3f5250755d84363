#include "tests/api/graph_test.hpp"
#include "tests/api/random_program.hpp"

namespace fatkernel::test {
namespace {

class RandomGraphGpu : public GraphTest {
 protected:
  using GraphTest::options_for;

  /// An even seed's nodes without PTX are declared.
  [[nodiscard]] GraphOptions options_for(Knowledge knowledge, unsigned seed,
                                         const RandomProgram& program) const {
    GraphOptions options = options_for(knowledge);
    if (seed % 2 == 0) options.declarations = program.declarations;
    return options;
  }

  /// A hundred replays of each of ten versions, with nothing waited for in between.
  void expect_right_with_updates(unsigned seed, Extra extra,
                                 Variety variety = Variety::every_kind) {
    constexpr unsigned versions = 10;
    constexpr int replays = 100;
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    memory = {};
    RandomProgram program(seed, variety, memory, extra);
    const Graph given = program.graph;  // A result may be this very graph.
    std::vector<OptimizedGraph> results;
    for (const Knowledge knowledge : all_knowledge) {
      results.push_back(optimize(given.get(), options_for(knowledge, seed, program)));
    }
    EXPECT_TRUE(is_changed(results.back()));
    std::vector<Graph> graphs;
    for (unsigned version = 0; version < versions; ++version) {
      program.recapture(version);
      graphs.push_back(program.graph);
    }
    memory.reset();
    for (const Graph& graph : graphs) replay(instantiate(graph.get()), replays);
    const Snapshot want = memory.snapshot();

    for (const OptimizedGraph& result : results) {
      if (!result.account().changed) continue;  // Its update is CUDA's own, which takes less.
      SCOPED_TRACE(result.account().text);
      const Exec exec = instantiate(result.graph());
      memory.reset();
      for (const Graph& graph : graphs) {
        std::string why_not;
        EXPECT_TRUE(result.update(exec.get(), graph.get(), why_not)) << why_not;
        replay(exec, replays);
      }
      EXPECT_EQ(differences(memory.snapshot(), want), "");
    }
  }

  void expect_right_and_mostly_changed(const std::vector<unsigned>& seeds, Variety variety,
                                       int replays, Extra extra = Extra::none) {
    std::size_t changed = 0;
    std::string reasons;
    for (const unsigned seed : seeds) {
      SCOPED_TRACE(testing::Message() << "seed " << seed);
      memory = {};
      const RandomProgram program(seed, variety, memory, extra);
      const Snapshot want = run(program.graph.get(), replays);
      for (const Knowledge knowledge : all_knowledge) {
        SCOPED_TRACE(knowledge);
        const OptimizedGraph result =
            optimize(program.graph.get(), options_for(knowledge, seed, program));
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

TEST_F(RandomGraphGpu, SlicesHalosAndChainsGiveTheOriginalsBitsWithNoPromise) {
  constexpr int replays = 100;
  std::size_t chained = 0;
  std::size_t shortened = 0;
  std::string accounts;
  for (const unsigned seed : {0, 1, 2, 3, 4, 5, 6, 8, 18}) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    memory = {};
    const RandomProgram program(seed, Variety::regions, memory);
    const Snapshot want = run(program.graph.get(), replays);
    const OptimizedGraph result = optimize(program.graph.get(), options_for(Knowledge::none));
    EXPECT_TRUE(gives(want, result, replays));
    if (mentions(result, "block chain")) {
      ++chained;
    } else if (depth_of(result.graph()) < depth_of(program.graph.get())) {
      ++shortened;  // Without a block chain, only lost edges can do that.
    }
    accounts += result.account().text;
  }
  EXPECT_GT(chained, 0U) << accounts;
  EXPECT_GT(shortened, 0U) << accounts;
}

TEST_F(RandomGraphGpu, UpdatesOfSlicesHalosAndChainsGiveTheOriginalsBits) {
  expect_right_with_updates(6, Extra::none, Variety::regions);
}

TEST_F(RandomGraphGpu, GraphsThatAllocateGiveTheOriginalsBitsOverAThousandReplays) {
  if (!has_memory_pools()) GTEST_SKIP() << "this GPU has no allocation nodes";
  expect_right_and_mostly_changed({0, 2}, Variety::every_kind, 1000, Extra::allocations);
}

TEST_F(RandomGraphGpu, UpdatesBetweenAThousandReplaysGiveTheOriginalsBits) {
  for (const unsigned seed : {0, 3}) expect_right_with_updates(seed, Extra::none);
}

TEST_F(RandomGraphGpu, UpdatesOfAGraphThatAllocatesGiveTheOriginalsBits) {
  if (!has_memory_pools()) GTEST_SKIP() << "this GPU has no allocation nodes";
  expect_right_with_updates(2, Extra::allocations);
}

TEST_F(RandomGraphGpu, GraphsThatAreOptimizedInPlaceGiveTheirBitsOverAThousandReplays) {
  constexpr int replays = 1000;
  for (const auto& [seed, extra] :
       {std::pair(0U, Extra::loop), {1U, Extra::none}, {2U, Extra::loop}}) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    memory = {};
    RandomProgram program(seed, Variety::every_kind, memory, extra);
    const Snapshot want = run(program.graph.get(), replays);
    for (const Knowledge knowledge : all_knowledge) {
      SCOPED_TRACE(knowledge);
      program.recapture(0);
      if (extra == Extra::loop) optimize_in_place(program.loop_body, options_for(knowledge));
      const Account account =
          optimize_in_place(program.graph.get(), options_for(knowledge, seed, program));
      SCOPED_TRACE(account.text);
      EXPECT_TRUE(account.changed || knowledge == Knowledge::none);
      EXPECT_EQ(differences(run(program.graph.get(), replays), want), "");
    }
  }
}

TEST_F(RandomGraphGpu, ATunedGraphGivesTheOriginalsBits) {
  constexpr unsigned seed = 18;
  constexpr int replays = 200;
  SCOPED_TRACE(testing::Message() << "seed " << seed);
  const RandomProgram program(seed, Variety::every_kind, memory);
  const Snapshot want = run(program.graph.get(), replays);

  GraphOptions options = tuning_options();
  options.declarations = program.declarations;
  const OptimizedGraph result = optimize(program.graph.get(), options);
  EXPECT_EQ(differences(memory.snapshot(), want), "") << result.account().text;
  EXPECT_TRUE(result.account().original_us.has_value()) << result.account().text;
  EXPECT_TRUE(gives(want, result, replays));
}

}  // namespace
}  // namespace fatkernel::test
