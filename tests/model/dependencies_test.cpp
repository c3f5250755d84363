#include "harness/model/dependencies.hpp"

#include <set>

#include <gmock/gmock.h>

#include "tests/support/random_mix.hpp"

namespace fatkernel::test {
namespace {

using testing::ElementsAre;

Dependencies between(const std::vector<Operand>& operands) {
  Mix mix{{{"x", 100}}, {}};
  for (const Operand& operand : operands) mix.tasks.push_back({"", LibraryCall(), {operand}});
  return find_dependencies(mix);
}
Operand reads(std::size_t offset, std::size_t size) { return {{0, offset, size}, Access::read}; }
Operand writes(std::size_t offset, std::size_t size) { return {{0, offset, size}, Access::write}; }

TEST(Dependencies, AWriterWaitsForEarlierReadersWithNoStatedEdge) {
  EXPECT_EQ(between({reads(0, 10), reads(5, 10), writes(9, 1)}), (Dependencies{{}, {}, {0, 1}}));
}

TEST(Dependencies, RangesThatOnlyTouchAreIndependent) {
  EXPECT_EQ(between({writes(0, 10), writes(10, 10), reads(10, 0), reads(9, 2)}),
            (Dependencies{{}, {}, {}, {0, 1}}));
}

// With a list of readers for each slice, this would take 20 GB.
TEST(Dependencies, ReadersOfAWholeBufferAreNotCopiedForEachSliceOfIt) {
  constexpr std::size_t count = 50'000;
  Mix mix{{{"x", count}}, {}};
  for (std::size_t i = 0; i < count; ++i)
    mix.tasks.push_back({"", LibraryCall(), {reads(0, count)}});
  for (std::size_t i = 0; i < count; ++i) mix.tasks.push_back({"", LibraryCall(), {reads(i, 1)}});
  mix.tasks.push_back({"", LibraryCall(), {writes(0, count)}});
  EXPECT_EQ(find_dependencies(mix).back().size(), 2 * count);
}

TEST(Dependencies, EveryEdgeIsAConflictAndEveryConflictHasAPath) {
  for (unsigned seed = 0; seed < 100; ++seed) {
    const Mix mix = random_mix(seed, 30);
    const Dependencies dependencies = find_dependencies(mix);
    std::vector<std::set<TaskId>> ancestors(mix.tasks.size());
    for (TaskId task = 0; task < mix.tasks.size(); ++task) {
      for (const TaskId earlier : dependencies[task]) {
        ASSERT_TRUE(earlier < task && conflict(mix, earlier, task)) << "seed " << seed;
        ancestors[task].insert(earlier);
        ancestors[task].insert(ancestors[earlier].begin(), ancestors[earlier].end());
      }
      for (TaskId earlier = 0; earlier < task; ++earlier) {
        ASSERT_TRUE(!conflict(mix, earlier, task) || ancestors[task].contains(earlier))
            << "seed " << seed;
      }
    }
  }
}

TEST(Dependencies, ChainsOfADiamondBesideALoner) {
  const Dependencies diamond = {{}, {0}, {0}, {1, 2}, {}};

  EXPECT_THAT(chains(diamond), ElementsAre(0, 0, 1, 0, 2));
}

TEST(Dependencies, ComponentsJoinThroughLaterTasksAndASubsetKeepsItsOwnEdges) {
  const Dependencies dependencies = {{}, {}, {}, {1}, {0, 2}, {4}};
  EXPECT_THAT(components(dependencies), testing::ElementsAre(0, 1, 0, 1, 0, 0));
  EXPECT_EQ(dependencies_among(std::vector<TaskId>{2, 3, 4, 5}, dependencies),
            (Dependencies{{}, {}, {0}, {2}}));
}

}  // namespace
}  // namespace fatkernel::test
