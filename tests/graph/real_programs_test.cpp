// What real programs have around their kernels: variables, messages, memsets and library calls.
#include <gmock/gmock.h>

#include "harness/import/cuda_graph/dropped_edges.hpp"
#include "harness/import/cuda_graph/pointer_leeway.hpp"
#include "harness/import/cuda_graph/transfers.hpp"
#include "harness/model/address_map.hpp"
#include "harness/plan/graph/account.hpp"
#include "harness/plan/graph/graph_plans.hpp"
#include "harness/plan/lower.hpp"
#include "harness/support/vectors.hpp"
#include "tests/graph/paper_graph.hpp"

namespace fatkernel::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class RealGraph : public testing::Test, public PaperGraph {
 protected:
  static constexpr std::uintptr_t variables = 0x7e0000000000;
  static constexpr std::uintptr_t scratch = 0x7d0000000000;

  RealGraph() {
    find_variable = [](std::size_t, const std::string& name) {
      return name == "gain" ? AddressRange{variables, variables + 4}
                            : AddressRange{variables + 64, variables + 80};
    };
  }

  void zero(std::uintptr_t address, std::size_t bytes = 4, std::uint32_t pattern = 0) {
    add(Memset{{address, address + bytes}, true, pattern});
  }

  Plan by_model() {
    const Dependencies needed = edges();
    return plan_by_model(graph, {graph.mix, needed, device, *kernels.program}).value_or(Plan());
  }
};

TEST_F(RealGraph, OnlyAWriteToAVariableMakesEdges) {
  launch("with_gain", {array(0)});
  launch("with_weights", {array(1)});
  launch("with_gain", {array(2)});
  launch("set_gain", {array(3)});
  launch("with_weights", {array(4)});
  launch("gain_by_helper", {array(5)});
  EXPECT_EQ(edges(), Dependencies({{}, {}, {}, {0, 2}, {}, {1, 3, 4}}));
  EXPECT_THAT(graph.mix.tasks[5].launch()->why_as_given, HasSubstr("__forceinline__"));
}

TEST_F(RealGraph, EveryRewrittenFormTakesTheProgramsVariablesAsArguments) {
  launch("set_gain", {array(0)});
  launch("with_weights", {array(1)});
  const std::vector tasks = to_vector(import().mix.tasks, &Task::rewritable);
  ASSERT_EQ(tasks[1]->arguments.size(), 16U);
  std::uintptr_t address = 0;
  std::memcpy(&address, &tasks[1]->arguments[8], sizeof address);
  EXPECT_EQ(address, variables + 64);
  const LaunchImage fused = kernels.program->fused(tasks, {}, {});
  EXPECT_THAT(fused.binary->links, testing::IsEmpty());
  EXPECT_THAT(fused.binary->ptx, testing::Not(HasSubstr("ld.const")));
  const LaunchImage alone = kernels.program->alone(*tasks[1], {});
  EXPECT_NE(alone.entry, "with_weights") << "that would read the new module's own";
  EXPECT_TRUE(alone.binary->entries.contains(alone.entry));
}

TEST_F(RealGraph, TuningRestoresAWrittenVariableThatIsNotNamed) {
  options = {.buffers = {named(array(0))}};
  launch("set_gain", {array(0)});
  EXPECT_NO_THROW((void)with_all_outputs(import()));
  EXPECT_THAT(written_buffers(with_all_outputs(graph)), ElementsAre(false, true));
}

TEST_F(RealGraph, AMessageKeepsEdgesOnlyIfItIsSureToPrint) {
  launch("checked", {array(0), array(1), 64});
  launch("checked", {array(2), array(3), 64});
  launch("checked", {array(4), array(5), 63});
  launch("scale", {array(6), array(7)});
  EXPECT_EQ(edges(), Dependencies({{}, {}, {0, 1}, {2}}));
}

TEST_F(RealGraph, KernelsWithTheirOwnEarlyStartsAreFused) {
  for (std::size_t i = 0; i < 20; ++i) {
    Task& task = launch("own_trigger", {array(2 * i), array((2 * i) + 1)}).task;
    if (i > 0) task.early_edges = {{i - 1, EdgeKind::programmatic}};
  }
  EXPECT_EQ(by_model().steps.size(), 1U);
  // Each now needs the last, and its blocks need each other.
  for (GraphNode& node : snapshot.nodes) {
    std::memcpy(kernel_of(node).arguments.data(), std::array{array(0), array(0)}.data(), 16);
    kernel_of(node).block = {128};
  }
  EXPECT_EQ(by_model().steps.size(), 0U) << "the chain overlaps already";
}

TEST_F(RealGraph, LevelsOfHandPlacedEarlyStartsAreFusedOnlyIfTheirBlocksAreLight) {
  const auto steps_for = [&](std::size_t turns) {
    snapshot.nodes.clear();
    const auto add_early = [&](std::size_t from, std::size_t to) {
      GraphNode& node = launch("accumulate", {array(from) + 4, array(to), turns * 16 * 256});
      kernel_of(node).block = {256};
      if (!node.task.after.empty())
        node.task.early_edges = {{node.task.after[0], EdgeKind::programmatic}};
    };
    for (int layer = 0; layer < 12; ++layer) {
      for (const std::size_t branch : {1, 2, 3}) add_early(0, branch);
      add_early(2, 0);
    }
    return by_model().steps.size();
  };
  EXPECT_EQ(steps_for(1), 24U);
  EXPECT_EQ(steps_for(8), 0U);
}

TEST_F(RealGraph, ZeroingMemsetsMergeWithNoPromise) {
  options = {};
  with_transfers = true;
  launch("scale", {array(0), array(1)});
  zero(array(1));
  zero(array(1), 7);
  zero(array(1), 4, 0x01010101);
  zero(pinned_array(0));
  zero(array(5));
  EXPECT_EQ(edges(), Dependencies({{}, {0}, {0}, {1, 2}, {3}, {4}}));
  EXPECT_THAT(describe_limits(graph), testing::Contains(HasSubstr("1 of 5 edges are not needed")));
}

TEST_F(RealGraph, OnlySmallLinearTransfersOfTheGpusOwnMemoryBecomeKernels) {
  const KnownMemory memory(options, find_on_paper);
  const auto threads = [&](const Task::Work& work) {
    const std::optional<KernelLaunch> kernel = as_kernel(work, memory);
    return kernel ? kernel->grid.volume() * kernel->block.volume() : 0;
  };
  const auto range = [](std::uintptr_t begin, std::size_t bytes) {
    return AddressRange{begin, begin + bytes};
  };
  EXPECT_EQ(threads(Memset{range(array(0), 16384), true}), 1024U);
  EXPECT_EQ(threads(Memset{range(array(0) + 8, 16384), true}), 4096U);
  EXPECT_EQ(threads(Memset{range(array(0) + 1, 16384), true}), 16384U);
  EXPECT_EQ(threads(Memset{range(array(0), 16385), true}), 0U);
  EXPECT_EQ(threads(Memset{range(array(0), 64), false}), 0U);
  EXPECT_EQ(threads(Memcpy{range(array(0) + 2, 512), range(array(1), 512), true}), 256U);
  EXPECT_EQ(threads(Memcpy{range(pinned_array(0), 512), range(array(1), 512), true}), 0U);
}

TEST_F(RealGraph, NoLaunchOrBranchMixesPriorities) {
  for (std::size_t i = 0; i < 40; ++i) {
    kernel_of(launch("scale", {array(2 * i), array((2 * i) + 1)})).priority = i % 2 == 0 ? -3 : 0;
  }
  const Plan plan = by_model();
  ASSERT_EQ(plan.steps.size(), 2U);
  EXPECT_NE(plan.steps[0].lane, plan.steps[1].lane);
  const Executable lowered = lower(graph.mix, plan, *kernels.program);
  EXPECT_THAT(to_vector(lowered.launches, &Executable::Launch::priority),
              testing::UnorderedElementsAre(-3, 0));
}

TEST_F(RealGraph, DeclaredNodesKeepTheirOwnOrderAndThatOfAWorkspace) {
  const auto whole = [](std::size_t i) { return AddressRange{array(i), array(i + 1)}; };
  snapshot.declarations = {{{whole(0)}, {whole(1)}, {whole(8)}},
                           {{whole(0)}, {whole(2)}, {whole(9)}},
                           {{whole(0)}, {whole(3)}, {whole(9)}}};
  for (const std::size_t declaration : {0, 0, 1, 2})
    launch("library_kernel", {}).declaration = declaration;
  launch("scale", {array(1), array(4)});
  EXPECT_EQ(edges(), Dependencies({{}, {0}, {}, {2}, {1}}));
  EXPECT_THAT(graph.waiters, testing::IsEmpty());
}

TEST_F(RealGraph, AnAllocationMovesOnlyIfAllItsUsesAreKnown) {
  snapshot.allocations = {{scratch, scratch + 4096}};
  snapshot.declarations = {{}};
  const auto verdict = [&](const char* kernel, std::uintptr_t first, bool is_declared = false) {
    snapshot.nodes.clear();
    GraphNode& node = launch(kernel, {first, array(0)});
    node.may_use_allocations = true;
    if (is_declared) node.declaration = 0;
    return import().why_fixed;
  };
  EXPECT_EQ(verdict("scale", scratch), "");
  EXPECT_EQ(verdict("publish", array(1)), "");
  EXPECT_EQ(verdict("library_kernel", scratch, true), "");
  EXPECT_THAT(verdict("publish", scratch), HasSubstr("stores its address"));
  EXPECT_THAT(verdict("chase", array(1)), HasSubstr("loads from memory"));
  EXPECT_THAT(verdict("library_kernel", scratch), HasSubstr("`declarations`"));
  verdict("scale", scratch);
  copy(array(0), pinned_array(0));
  EXPECT_EQ(import().why_fixed, "");
  copy(pinned_array(0), array(0));
  EXPECT_THAT(import().why_fixed, HasSubstr("reads host memory"));
  snapshot.declarations = {{.writes = {{scratch, scratch + 64}}}};
  EXPECT_THAT(verdict("library_kernel", array(1), true),
              HasSubstr("without having it as an argument"));
}

TEST_F(RealGraph, WithNoPromiseAGraphThatAllocatesKeepsItsUserObjects) {
  snapshot.allocations = {{scratch, scratch + 4096}};
  launch("scale", {scratch, array(0)}).may_use_allocations = true;
  options = {};
  EXPECT_THAT(import().why_fixed, HasSubstr("user objects"));
  options.buffers = {named(array(0))};
  EXPECT_EQ(import().why_fixed, "");
}

TEST_F(RealGraph, ALifetimeHasTheNodesBetweenAnAllocationAndItsFree) {
  const Dependencies given = {{}, {0}, {1}, {0}, {2, 3}, {4}, {1}};
  for (const std::vector<TaskId>& after : given) add(EventNode()).task.after = after;
  mark_lifetime(snapshot.nodes, 1, 4);
  EXPECT_THAT(to_vector(snapshot.nodes, &GraphNode::may_use_allocations),
              ElementsAre(false, true, true, false, true, false, false));
}

TEST_F(RealGraph, AddressesMoveWithTheirBlockUpToItsEnd) {
  const AddressMap moves{join_ranges({{300, 400}, {100, 150}, {150, 200}}, true), {1000, 2000}};
  EXPECT_THAT(to_vector(std::vector<std::uintptr_t>{99, 100, 200, 201, 399},
                        [&](auto one) { return moves(one); }),
              ElementsAre(99, 1000, 1100, 201, 2099));
  EXPECT_EQ(join_ranges({{100, 150}, {150, 200}, {160, 170}}, false).size(), 2U);
}

TEST_F(RealGraph, NewPointersConflictOnlyAcrossADroppedEdge) {
  launch("scale", {array(0), array(1)});
  launch("scale", {array(1), array(2)});
  launch("scale", {array(3), array(4)});
  const Dependencies needed = edges();
  const DroppedEdges dropped(graph.given_edges, needed);
  const auto conflict_of = [&](TaskId task, std::uintptr_t in, std::uintptr_t out) {
    KernelLaunch changed = *graph.mix.tasks[task].launch();
    std::memcpy(changed.arguments.data(), std::array{in, out}.data(), 16);
    const Effects now = graph.finder->find(snapshot.nodes[task], &changed, graph.evidence);
    std::vector effects = to_vector(graph.effects, [](const Effects& one) { return &one; });
    effects[task] = &now;
    std::vector<bool> is_changed(effects.size());
    is_changed[task] = true;
    const auto conflict = dropped.find_conflict(is_changed, effects);
    return conflict ? std::optional(conflict->second) : std::nullopt;
  };
  EXPECT_EQ(conflict_of(0, array(2), array(1)), std::nullopt);
  EXPECT_EQ(conflict_of(2, array(0), array(5)), std::nullopt);
  EXPECT_EQ(conflict_of(2, array(2), array(4)), 1U);
  EXPECT_EQ(conflict_of(0, array(0), array(3)), 2U);
  EXPECT_EQ(conflict_of(0, array(0), 0x550000000000), 2U) << "memory that is not known";
}

TEST_F(RealGraph, APointerHasLeewayOnlyInAnAllocationThatNoUnorderedTaskUses) {
  options = {};
  launch("scale", {array(0), array(1)});
  launch("scale", {array(0), array(2)});
  launch("scale", {array(3), array(2) + 8192});
  PointerLeeway leeway(import(), [](TaskId, TaskId) { return true; });
  const auto allows = [&](TaskId task, std::uintptr_t in, std::uintptr_t out,
                          std::uint32_t size = 1024) {
    const std::array<std::uintptr_t, 3> words = {in, out, size};
    return leeway.allows(task, std::as_bytes(std::span(words)).first(20));
  };
  EXPECT_TRUE(allows(0, array(0) + 4, array(2) - 4096));
  EXPECT_FALSE(allows(0, array(0), array(2) - 4092)) << "it would leave its allocation";
  EXPECT_FALSE(allows(0, array(0), array(1), 1000));
  EXPECT_TRUE(allows(1, array(0) + 4, array(2)));
  EXPECT_FALSE(allows(1, array(0), array(2) + 4));
}

TEST_F(RealGraph, AScalarMayTakeAnyValueAndAPointerOnlyOneInItsBuffer) {
  launch("optional_row", {0, array(1) + 64, 5});
  launch("through_view", {64, array(2), array(3)});
  const auto values_of = [&](TaskId task) {
    return graph.finder->harmless_values(*graph.mix.tasks[task].launch());
  };
  import();
  EXPECT_THAT(values_of(0),
              ElementsAre(AddressRange(), AddressRange{array(1) + 1, array(2)}, testing::_));
  EXPECT_EQ(values_of(1).at(0), (AddressRange{0, UINTPTR_MAX}));
}

TEST_F(RealGraph, TheAccountListsTheLimitsThatHoldBackTheMostNodes) {
  for (std::size_t kind = 1; kind <= 30; ++kind) {
    for (std::size_t i = 0; i < kind; ++i)
      launch("scale", {array(0), array(1)}).peculiarity = std::to_string(kind);
  }
  const std::vector<std::string> lines = describe_limits(import());
  ASSERT_EQ(lines.size(), 8U);
  EXPECT_THAT(lines[1], HasSubstr("465 scale"));
  EXPECT_EQ(lines[2], "Left unfused 30 scale: 30.");
  EXPECT_EQ(lines[7], "25 more limits hold back fewer nodes.");
}

}  // namespace
}  // namespace fatkernel::test
