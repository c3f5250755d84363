#include <map>
#include <set>

#include "bench/selection.hpp"
#include "harness/measure/comparison.hpp"
#include "harness/model/errors.hpp"
#include "harness/plan/staging.hpp"
#include "tests/support/throws.hpp"

namespace fatkernel::bench {
namespace {

using test::throws;
using testing::ElementsAre;

Mix build(const Experiment& experiment) {
  MixBuilder builder;
  experiment.build(builder, nominal_h100());
  return builder.mix;
}

std::vector<std::string> selected(const std::string& filter,
                                  const std::vector<Cache>& caches = {Cache::warm}) {
  std::vector<std::string> names;
  for (const Experiment& experiment : select(all_experiments(), filter, caches)) {
    for (const Strategy& strategy : experiment.strategies) {
      for (const Cache cache : experiment.caches) {
        names.push_back(benchmark_name(experiment, strategy, cache));
      }
    }
  }
  return names;
}

TEST(Experiments, TheMixesHaveTheirDocumentedTasksBlocksAndLevels) {
  using Shape = std::tuple<std::size_t, std::size_t, std::size_t>;
  std::map<std::string, Shape> shapes;
  for (const Experiment& experiment : mix_experiments()) {
    const Mix mix = build(experiment);
    std::size_t blocks = 0;
    for (const Task& task : mix.tasks) blocks += task.launch()->grid.volume();
    shapes[experiment.mix] = {mix.tasks.size(), blocks,
                              std::ranges::max(earliest_levels(find_dependencies(mix))) + 1};
  }
  const std::map<std::string, Shape> expected = {
      {"trio", {3, 258 + 16 + 256, 1}},       {"swarm3", {3, 21, 1}},
      {"swarm12", {12, 4 * 21, 1}},           {"swarm48", {48, 16 * 21, 1}},
      {"swarm256", {256, (85 * 21) + 16, 1}}, {"pointwise32", {32, 16 * 20, 1}},
      {"ct200", {200, 200 * 258, 1}},         {"skew", {64, (63 * 258) + 64, 1}},
      {"regtax", {2, 1 + 65536, 1}},          {"zoo", {512, (255 * 20) + 16384 + 4, 1}},
      {"complement", {2, 1024 + 81920, 1}},   {"chains8", {256, 8 * 16 * 20, 32}},
      {"chains32", {1024, 32 * 16 * 20, 32}}, {"robot", {80, 1792, 9}}};
  EXPECT_EQ(shapes, expected);
}

TEST(Experiments, AllAreValidHaveTheirOwnNamesAndFitInTwelveGibibytes) {
  const std::vector<std::string> names = selected("all");
  EXPECT_EQ(std::set(names.begin(), names.end()).size(), names.size());
  for (const Experiment& experiment : all_experiments()) {
    const Mix mix = build(experiment);
    EXPECT_NO_THROW(validate(mix)) << experiment.prefix;
    EXPECT_LT(required_bytes(mix, {.name = "", .l2_bytes = 50 << 20}, {.caches = {Cache::cold}}),
              std::size_t{12} << 30);
    std::set<std::string> buffers;  // Equal names would give equal inputs.
    for (const Buffer& buffer : mix.buffers) EXPECT_TRUE(buffers.insert(buffer.name).second);
  }
}

TEST(Selection, FollowsGoogleBenchmarksRules) {
  EXPECT_THAT(selected("^swarm(3|48)/fat$"), ElementsAre("swarm3/fat", "swarm48/fat"));
  EXPECT_THAT(selected("^trio/fat/iterations:1/manual_time$"), ElementsAre("trio/fat"));
  EXPECT_THAT(selected("^study/dispatch/ladder/.*48"),
              ElementsAre("study/dispatch/ladder/swarm48"));
  EXPECT_EQ(selected("-^(sweep|study)/").size(), mix_experiments().size() * strategies().size());
  EXPECT_EQ(selected("all"), selected(""));
}

TEST(Selection, PicksCacheStatesTooAndSweepsRunInOnlyOne) {
  const std::vector both = {Cache::warm, Cache::cold};
  EXPECT_THAT(selected("^trio/fat$", both), ElementsAre("trio/fat", "trio/fat/cold"));
  EXPECT_THAT(selected("^trio/fat/cold", both), ElementsAre("trio/fat/cold"));
  EXPECT_EQ(selected("-cold", both), selected("all"));
  EXPECT_THAT(selected("tasks=2/fat", both), ElementsAre("sweep/task_count/tasks=2/fat"));
  EXPECT_THAT(selected("tasks=2/fat", {Cache::cold}),
              ElementsAre("sweep/task_count/tasks=2/fat/cold"));
}

TEST(Selection, RefusesAFilterThatIsMalformedOrFindsNothing) {
  EXPECT_THAT([] { selected("nosuch"); }, throws<InputError>("\"nosuch\" matches no benchmark"));
  EXPECT_THAT([] { selected("swarm("); }, throws<InputError>("not a regular expression"));
  EXPECT_THAT([] { selected(std::string(100000, '(')); }, throws<InputError>("4,096 bytes"));
}

}  // namespace
}  // namespace fatkernel::bench
