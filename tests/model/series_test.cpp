#include "harness/model/series.hpp"

#include <bitset>
#include <functional>
#include <random>

#include <gmock/gmock.h>

#include "harness/model/dependencies.hpp"

namespace fatkernel::test {
namespace {

using OperandsOf = std::function<std::vector<Operand>(std::size_t series, std::size_t turn)>;

Operand element(BufferId buffer, std::size_t index, Access access = Access::write) {
  return {{buffer, index, 1}, access};
}

/// Each turn has a task of the first series, and then one of the second, which waits for the first.
Mix loop_of(std::size_t turns, const OperandsOf& operands) {
  Mix mix{.buffers = {{"x", turns + 1}, {"y", turns + 1}}, .tasks = {}, .series = {{}, {{}, {0}}}};
  for (std::size_t turn = 0; turn < turns; ++turn) {
    for (const std::size_t series : {0, 1}) {
      mix.series[series].tasks.push_back(mix.tasks.size());
      mix.tasks.push_back({"", LibraryCall(), operands(series, turn)});
    }
  }
  order_series(mix);
  return mix;
}

std::size_t count_after(const Mix& mix) {
  std::size_t edges = 0;
  for (const Task& task : mix.tasks) edges += task.after.size();
  return edges;
}

template <std::size_t max_tasks>
std::vector<std::bitset<max_tasks>> ancestors_in(const Mix& mix) {
  std::vector<std::bitset<max_tasks>> ancestors;
  for (const std::vector<TaskId>& edges : find_dependencies(mix)) {
    auto& own = ancestors.emplace_back();
    for (const TaskId earlier : edges) (own |= ancestors[earlier]).set(earlier);
  }
  return ancestors;
}

TEST(Series, ALoopNeedsAnEdgeOrTwoATurnIfEitherSideIsInOrder) {
  constexpr std::size_t turns = 1000;
  using Operands = std::vector<Operand>;
  const OperandsOf shapes[] = {
      [](std::size_t s, std::size_t) { return Operands{element(s, 0)}; },
      [](std::size_t s, std::size_t t) { return Operands{element(s, s == 0 ? 0 : t)}; },
      [](std::size_t s, std::size_t t) { return Operands{element(s, s == 0 ? t : 0)}; },
      [](std::size_t s, std::size_t t) { return Operands{element(s, s == 0 ? t % 2 : t)}; },
      [](std::size_t s, std::size_t t) {  // The first is in order only by way of the second.
        return Operands{s == 0 ? element(0, t, Access::read) : element(0, t + 1)};
      }};
  for (const OperandsOf& shape : shapes) EXPECT_LE(count_after(loop_of(turns, shape)), 2 * turns);
}

TEST(Series, ALongLoopOfIndependentTasksKeepsEveryWaitWithFewEdges) {
  const OperandsOf apart = [](std::size_t s, std::size_t t) {
    return std::vector<Operand>{element(s, t)};
  };
  EXPECT_EQ(count_after(loop_of(100, apart)), 100 * 101 / 2);
  constexpr std::size_t turns = 5000;
  const Mix mix = loop_of(turns, apart);
  EXPECT_LE(count_after(mix), 20 * turns);
  const auto ancestors = ancestors_in<2 * turns>(mix);
  std::bitset<2 * turns> awaited;
  for (std::size_t turn = 0; turn < turns; ++turn) {
    awaited.set(2 * turn);
    ASSERT_EQ(ancestors[(2 * turn) + 1] & awaited, awaited) << turn;
  }
}

TEST(Series, TheKeptEdgesImplyExactlyTheStatedOnes) {
  constexpr std::size_t tasks = 60;
  for (unsigned seed = 0; seed < 300; ++seed) {
    std::mt19937 random(seed);
    const std::size_t elements = 1 + (random() % 40);
    Mix mix{.buffers = {{"x", elements}}, .tasks = {}, .series = std::vector<TaskSeries>(5)};
    for (std::size_t later = 0; later < mix.series.size(); ++later) {
      for (std::size_t earlier = 0; earlier < later; ++earlier) {
        if (random() % 3 == 0) mix.series[later].after.push_back(earlier);
      }
    }
    Mix stated = mix;
    for (TaskId id = 0; id < tasks; ++id) {
      TaskSeries& series = mix.series[random() % mix.series.size()];
      const Access access = random() % 2 == 0 ? Access::read : Access::write;
      mix.tasks.push_back({"", LibraryCall(), {element(0, random() % elements, access)}});
      std::vector<TaskId>& after = stated.tasks.emplace_back(mix.tasks.back()).after;
      for (const std::size_t awaited : series.after) {
        after.insert(after.end(), mix.series[awaited].tasks.begin(),
                     mix.series[awaited].tasks.end());
      }
      series.tasks.push_back(id);
    }
    order_series(mix);
    ASSERT_EQ(ancestors_in<tasks>(mix), ancestors_in<tasks>(stated)) << "seed " << seed;
    const StatedEdges edges(mix);
    for (TaskId id = 0; id < tasks; ++id) ASSERT_EQ(edges.to(id), stated.tasks[id].after);
  }
}

}  // namespace
}  // namespace fatkernel::test
