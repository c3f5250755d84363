#include "harness/plan/lower.hpp"

#include <cstring>
#include <numeric>
#include <span>
#include <string>
#include <vector>

#include <fmt/format.h>
#include <gmock/gmock.h>

namespace fatkernel {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;

/// A launch has a block for each task, and holds their arguments end to end. A fused one keeps
/// them in a table, unless it is told to use its parameters, where two tasks fit.
class PaperBackend : public Backend {
 public:
  [[nodiscard]] KernelTraits traits(const std::string& /*kernel*/) const override { return {}; }
  [[nodiscard]] FusionCost fusion_cost(const std::set<std::string>& /*kernels*/) const override {
    return {};
  }
  [[nodiscard]] bool overlaps_launches() const override { return true; }

  [[nodiscard]] LaunchImage alone(const KernelLaunch& task, Additions additions) const override {
    prologues.push_back(additions.prologue);
    return {.binary = &binary, .entry = "alone", .parameters = task.arguments, .tasks = {{}}};
  }

  [[nodiscard]] LaunchImage fused(Launches tasks, const Fusion& fusion,
                                  Additions additions) const override {
    prologues.push_back(additions.prologue);
    LaunchImage image{
        .binary = &binary, .entry = "fused", .grid = {static_cast<unsigned>(tasks.size())}};
    const bool in_parameters = std::get<Grid>(fusion.schedule).table_in_parameters;
    std::vector<std::byte>& pool = in_parameters ? image.parameters : image.table;
    for (const KernelLaunch* task : tasks) {
      image.tasks.push_back({pool.size()});
      pool.insert(pool.end(), task->arguments.begin(), task->arguments.end());
    }
    if (in_parameters) return image;
    image.parameters.resize(sizeof(void*));
    image.table_pointers = {0};
    return image;
  }

  [[nodiscard]] LaunchImage fill(std::size_t count, std::size_t /*element_bytes*/,
                                 std::uint64_t /*bits*/) const override {
    return {.binary = &binary, .entry = "fill", .grid = {static_cast<unsigned>(count)}};
  }

  [[nodiscard]] std::size_t most_in_parameters(Launches tasks, bool /*prefetch*/) const override {
    return std::min<std::size_t>(tasks.size(), 2);
  }

  Binary binary{.entries = {{"alone", {}}, {"fused", {}}, {"fill", {}}}};
  mutable std::vector<Prologue> prologues;
};

class Lower : public testing::Test {
 protected:
  /// Task i has 16 bytes of arguments: the number i, and then a pointer to element 10i.
  Lower() {
    mix.buffers = {{"x", 100}};
    for (std::size_t i = 0; i < 6; ++i) {
      KernelLaunch launch{.kernel = "k", .arguments = {16, std::byte()}, .pointer_offsets = {8}};
      launch.arguments[0] = static_cast<std::byte>(i);
      mix.tasks.push_back({"", launch, {{{0, 10 * i, 10}, Access::write}}});
    }
  }

  /// Each node as "what/blocks on stream after nodes". A ~ marks an edge that is not full.
  std::vector<std::string> nodes_of(std::vector<Step> steps, LoweringOptions options = {}) {
    executable = lower(mix, {"", std::move(steps)}, backend, options);
    std::vector<std::string> lines;
    for (const Executable::Node& node : executable.nodes) {
      constexpr const char* works[] = {"", "copy", "memset", "event", "external"};
      std::string line = fmt::format("{} {}", works[static_cast<int>(node.work)], node.row);
      if (node.work == Executable::Work::launch) {
        const Executable::Launch& launch = executable.launches[node.row];
        line = fmt::format("{}/{}", executable.kernels[launch.kernel].entry, launch.grid.x);
      }
      line += fmt::format(" on {} after", node.stream);
      for (const auto& [from, kind] :
           std::span(executable.edges).subspan(node.edges.first, node.edges.count)) {
        line += fmt::format(" {}{}", kind == EdgeKind::full ? "" : "~", from);
      }
      lines.push_back(line);
    }
    return lines;
  }

  void expect_arguments_and_pointers_of_every_task() const {
    ASSERT_EQ(executable.arguments.size(), mix.tasks.size());
    for (const auto& [task, at] : executable.arguments) {
      EXPECT_EQ((at.in_tables ? executable.tables : executable.parameters).at(at.offset), task);
      EXPECT_THAT(
          executable.relocations,
          testing::Contains(FieldsAre(FieldsAre(at.in_tables, at.offset + 8),
                                      Executable::Target::buffer, FieldsAre(0, 40 * task))));
    }
  }

  Mix mix;
  PaperBackend backend;
  Executable executable;
};

TEST_F(Lower, StreamsAndEdgesFollowThePlanAndEachKernelIsListedOnce) {
  EXPECT_THAT(nodes_of({{.tasks = {0, 1}},
                        {.tasks = {2}, .lane = 7},
                        {.tasks = {3}, .start = Start::early},
                        {.tasks = {5, 4}, .lane = 7, .after = {2}}}),
              ElementsAre("fused/2 on 0 after", "alone/1 on 1 after", "alone/1 on 0 after ~0",
                          "fused/2 on 1 after 1 2"));
  EXPECT_EQ(executable.modules.size(), 1U);
  EXPECT_EQ(executable.kernels.size(), 2U);
  expect_arguments_and_pointers_of_every_task();
  EXPECT_THAT(executable.relocations,
              testing::Contains(FieldsAre(FieldsAre(false, executable.launches[3].parameters),
                                          Executable::Target::tables, FieldsAre(0, 256))));
}

TEST_F(Lower, ALaunchReleasesOnlyIfTheNextOnItsStreamStartsEarly) {
  nodes_of({{.tasks = {0}},
            {.tasks = {1}, .lane = 1},
            {.tasks = {2}, .start = Start::beside},
            {.tasks = {3}, .start = Start::early}});
  EXPECT_THAT(
      backend.prologues,
      ElementsAre(FieldsAre(false, true, false, false), FieldsAre(false, false, false, false),
                  FieldsAre(false, true, false, true), FieldsAre(false, false, true, false)));
}

TEST_F(Lower, ASelfContainedStepIsSplitAndTheNextWaitsForEveryPart) {
  EXPECT_THAT(nodes_of({{.tasks = {0, 1, 2}}, {.tasks = {3, 4, 5}, .start = Start::early}},
                       {.as_graph = true, .self_contained = true}),
              ElementsAre("fused/2 on 0 after", "fused/1 on 0 after", "fused/2 on 0 after ~0 ~1",
                          "fused/1 on 0 after ~0 ~1"));
  EXPECT_EQ(executable.tables, "");
  expect_arguments_and_pointers_of_every_task();
}

TEST_F(Lower, ThePartsOfAStepTakeAtMostEightBranches) {
  mix.tasks.resize(21, mix.tasks.front());
  Step wide{std::vector<TaskId>(20)};
  std::iota(wide.tasks.begin(), wide.tasks.end(), 0);
  const std::vector<std::string> nodes =
      nodes_of({wide, {.tasks = {20}}}, {.as_graph = true, .self_contained = true});
  EXPECT_THAT(std::span(nodes).subspan(7),
              ElementsAre("fused/2 on 0 after", "fused/2 on 0 after 0", "fused/2 on 0 after 1",
                          "alone/1 on 0 after 8 9 2 3 4 5 6 7"));
}

TEST_F(Lower, AFillIsAMemsetOnlyIfItsBytesAreAlike) {
  mix.tasks[0].work = Fill{0x7f7f7f7f};
  mix.tasks[1].work = Fill{0x7f7f7f00};
  EXPECT_THAT(nodes_of({{.tasks = {0}}, {.tasks = {1}}}),
              ElementsAre("memset 0 on 0 after", "fill/10 on 0 after 0"));
  EXPECT_THAT(executable.transfers, ElementsAre(FieldsAre(testing::_, FieldsAre(0, 0), 40, 0x7f)));
}

TEST_F(Lower, AnEdgeKeepsItsKindOnlyBetweenTasksThatRunAsGiven) {
  for (const TaskId task : {0, 1, 3}) {
    std::get<KernelLaunch>(mix.tasks[task].work).why_as_given = "no PTX";
  }
  mix.tasks[1].early_edges = {{0, EdgeKind::programmatic}};
  mix.tasks[3].early_edges = {{2, EdgeKind::programmatic}};
  // Node 1 may end before node 0, so node 2 waits for both.
  EXPECT_THAT(nodes_of({{.tasks = {0}}, {.tasks = {1}}, {.tasks = {2}}, {.tasks = {3}}},
                       {.as_graph = true}),
              ElementsAre("external 0 on 0 after", "external 1 on 0 after ~0",
                          "alone/1 on 0 after 1 0", "external 3 on 0 after 2"));
}

}  // namespace
}  // namespace fatkernel
