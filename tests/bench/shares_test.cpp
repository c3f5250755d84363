#include "bench/shares.hpp"

#include <set>

#include <gmock/gmock.h>

#include "bench/mix_builder.hpp"
#include "bench/random_mix.hpp"
#include "harness/model/dependencies.hpp"

namespace fatkernel::test {
namespace {

using namespace bench;

/// Each task with its operands and its dependencies, by name.
std::multiset<std::string> describe(const Mix& mix) {
  const Dependencies dependencies = find_dependencies(mix);
  std::multiset<std::string> lines;
  for (TaskId id = 0; id < mix.tasks.size(); ++id) {
    std::string line = mix.tasks[id].name;
    for (const Operand& operand : mix.tasks[id].operands) {
      line += mix.buffers[operand.range.buffer].name + std::to_string(operand.range.offset);
    }
    for (const TaskId earlier : dependencies[id]) line += mix.tasks[earlier].name;
    lines.insert(line);
  }
  return lines;
}

TEST(Shares, KeepEveryTaskOnceWithItsBuffersAndEdges) {
  for (unsigned seed = 1; seed <= 30; ++seed) {
    bench::MixBuilder builder;
    bench::add_random_mix(builder, seed, 5 + seed);
    builder.mix.tasks.back().after = {seed % 4};
    std::multiset<std::string> found;
    for (const Share& share : share_mix(builder.mix, 1 + (seed % 4))) {
      validate(share.mix);
      found.merge(describe(share.mix));
      const std::vector<std::size_t> part_of = components(find_dependencies(share.mix));
      std::size_t tasks = 0;
      for (std::size_t part = 0; part < share.parts.size(); ++part) {
        for (const TaskId task : share.parts[part]) EXPECT_EQ(part_of[task], part) << seed;
        tasks += share.parts[part].size();
      }
      EXPECT_EQ(tasks, share.mix.tasks.size());
    }
    EXPECT_EQ(found, describe(builder.mix)) << seed;
  }
}

TEST(Shares, AreBalancedAndHoldOnlyTheBuffersThatTheyUse) {
  bench::MixBuilder builder;
  for (const std::size_t size : {100, 100, 100, 300}) builder.triad(size);
  const std::vector<Share> shares = share_mix(builder.mix, 2);
  ASSERT_EQ(shares.size(), 2U);
  EXPECT_EQ(shares[0].mix.tasks.at(0).name, "triad[3]");
  EXPECT_EQ(shares[0].mix.buffers.size(), 3U);
  EXPECT_EQ(shares[1].parts.size(), 3U);
}

TEST(Shares, AreNeverEmpty) {
  bench::MixBuilder builder;
  EXPECT_TRUE(share_mix(builder.mix, 2).empty());
  builder.triad(builder.triad(10));
  EXPECT_EQ(share_mix(builder.mix, 3).size(), 1U);
  builder.mix.tasks = {{"a", LibraryCall()}, {"b", LibraryCall()}};  // They move no bytes.
  EXPECT_EQ(share_mix(builder.mix, 2).at(1).parts.size(), 1U);
}

}  // namespace
}  // namespace fatkernel::test
