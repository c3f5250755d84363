#include <random>
#include <vector>

#include <gmock/gmock.h>

#include "harness/import/cuda_graph/effects.hpp"
#include "harness/import/cuda_graph/snapshot.hpp"
#include "harness/model/errors.hpp"

namespace fatkernel {
namespace {

using Matrix = std::vector<std::vector<bool>>;  // [later][earlier]

Matrix closure(Matrix order) {
  for (std::size_t via = 0; via < order.size(); ++via) {
    for (std::vector<bool>& row : order) {
      for (std::size_t to = 0; row[via] && to < order.size(); ++to) {
        row[to] = row[to] || order[via][to];
      }
    }
  }
  return order;
}

Matrix closure(const Dependencies& edges) {
  Matrix order(edges.size(), std::vector<bool>(edges.size()));
  for (TaskId later = 0; later < edges.size(); ++later) {
    for (const TaskId earlier : edges[later]) order[later][earlier] = true;
  }
  return closure(order);
}

TEST(NeededEdges, OrderExactlyTheOrderedConflictsOfRandomGraphs) {
  for (unsigned seed = 0; seed < 30; ++seed) {
    std::mt19937 random(seed);
    const std::size_t count = 1 + (random() % 140);
    Dependencies given(count);
    std::vector<Effects> effects(count);
    std::vector<std::uint32_t> read(count);  // A bit for each byte.
    std::vector<std::uint32_t> written(count);
    for (TaskId id = 0; id < count; ++id) {
      for (TaskId earlier = id - std::min<TaskId>(id, 6); earlier < id; ++earlier) {
        if (random() % 3 == 0) given[id].push_back(earlier);
      }
      for (const bool writes : {false, true}) {
        const std::uintptr_t begin = random() % 30;
        const std::size_t bytes = 1 + (random() % 2);
        effects[id].uses.push_back({{begin, begin + bytes}, !writes, writes});
        (writes ? written : read)[id] = ((1U << bytes) - 1) << begin;
      }
      if (random() % 40 == 0) effects[id].why_ordered = "unknown";
      effects[id].is_visible = random() % 40 == 0;
    }
    Matrix wanted = closure(given);
    for (TaskId b = 0; b < count; ++b) {
      for (TaskId a = 0; a < b; ++a) {
        const bool hazard = ((written[a] & (read[b] | written[b])) | (read[a] & written[b])) != 0;
        const bool blind = !effects[a].why_ordered.empty() || !effects[b].why_ordered.empty();
        wanted[b][a] = wanted[b][a] && (hazard || blind || effects[b].is_visible);
      }
    }
    EXPECT_TRUE(closure(needed_edges(given, effects)) == closure(wanted)) << "seed " << seed;
  }
}

/// As when one stream fills an array piece by piece, and then works on all of it.
TEST(NeededEdges, ManyPiecesAndManyWholeUsesTakeNoProductOfTheirCounts) {
  constexpr std::size_t pieces = 8000;
  Dependencies given(2 * pieces);
  std::vector<Effects> effects;
  for (TaskId id = 0; id < given.size(); ++id) {
    if (id > 0) given[id] = {id - 1};
    effects.push_back(
        {{{id < pieces ? AddressRange{id, id + 1} : AddressRange{0, pieces}, false, true}}});
  }
  const Dependencies edges = needed_edges(given, effects);
  EXPECT_TRUE(edges[pieces - 1].empty());
  EXPECT_EQ(edges[pieces].size(), pieces);
  EXPECT_THAT(edges.back(), testing::ElementsAre(given.size() - 2));
}

GraphNode node_of(const char* name, std::vector<TaskId> after, std::vector<TaskEdge> early = {}) {
  return {{.name = name,
           .work = EventNode(),
           .after = std::move(after),
           .early_edges = std::move(early)},
          *name == '\0'};
}

TEST(RunningOrder, FollowsTheEdgesAndDropsEmptyNodes) {
  const std::vector<GraphNode> nodes =
      in_running_order({node_of("c", {3, 1}, {{1, EdgeKind::programmatic}}), node_of("a", {}),
                        node_of("b", {}), node_of("", {4}), node_of("", {1, 2}), node_of("d", {})});
  std::string names;
  Dependencies edges;
  for (const GraphNode& node : nodes) {
    names += node.task.name;
    edges.push_back(node.task.after);
  }
  EXPECT_EQ(names, "abcd");
  EXPECT_EQ(edges, Dependencies({{}, {}, {0, 1}, {}}));
  EXPECT_EQ(nodes[2].task.early_edges.at(0).from, 0U);
}

TEST(RunningOrder, RefusesACycle) {
  EXPECT_THROW(in_running_order({node_of("a", {1}), node_of("b", {0})}), InputError);
}

}  // namespace
}  // namespace fatkernel
