#include "harness/import/cuda_graph/graph_mix.hpp"

#include <tuple>

#include <gmock/gmock.h>

#include "harness/model/errors.hpp"
#include "harness/plan/graph/account.hpp"
#include "harness/support/vectors.hpp"
#include "tests/graph/paper_graph.hpp"

namespace fatkernel::test {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

class GraphImport : public testing::Test, public PaperGraph {
 protected:
  std::vector<std::string> limits() { return describe_limits(import()); }
  void name_only(std::vector<NamedBuffer> buffers) { options = {.buffers = std::move(buffers)}; }
};

TEST_F(GraphImport, DropsWithoutAPromiseTheEdgesThatFootprintsRuleOut) {
  options = {};
  launch("scale", {array(0), array(1)});
  launch("scale", {array(0), array(1) + 4096});
  launch("scale", {array(1) + 8188, array(2), 3});
  launch("scale", {array(1) + 8192, array(3)});
  EXPECT_EQ(edges(), Dependencies({{}, {}, {1}, {}}));
  EXPECT_EQ(graph.evidence, Evidence::footprints);
}

TEST_F(GraphImport, KeepsWithoutAPromiseEveryEdgeOfWhatIsNotKnownOrMayBeWatched) {
  options = {};
  const auto expect_ordered = [&](const char* kernel, std::vector<std::uintptr_t> words,
                                  const char* why) {
    snapshot.nodes.clear();
    launch("scale", {array(0), array(1)});
    launch(kernel, std::move(words));
    launch("scale", {array(2), array(3)});
    EXPECT_EQ(edges(), Dependencies({{}, {0}, {1}})) << kernel;
    EXPECT_THAT(limits(), testing::Contains(HasSubstr(why))) << kernel;
  };
  expect_ordered("gather", {array(4), array(5), array(6)},
                 "reads at addresses that depend on data");
  expect_ordered("count", {array(4), array(5)}, "writes at addresses that depend on data");
  expect_ordered("raise_flag", {array(4)}, "may signal");
  expect_ordered("scale", {pinned_array(0), array(5)}, "host, managed, peer or mapped memory");
  expect_ordered("scale", {array(4), array(6) - 4}, "host, managed, peer or mapped memory");
}

TEST_F(GraphImport, LetsNoWordThatMayBeAFlagComeEarlyWithoutAPromise) {
  options = {};
  launch("scale", {array(0), array(1)});
  add(Memset{{array(2), array(2) + 4}, true, 1});
  KernelLaunch& store = kernel_of(launch("either", {array(3), array(4), 1}));
  store.block = {1};
  copy(array(5), array(6), 8);
  copy(array(7), array(8), 12);
  EXPECT_EQ(edges(), Dependencies({{}, {0}, {1}, {2}, {}}));
}

TEST_F(GraphImport, PromisesServeForUpdatesWhereTheyGiveTheSameEdges) {
  launch("scale", {array(0), array(1)});
  launch("scale", {array(0), array(2)});
  EXPECT_EQ(import().evidence, Evidence::promises);
  launch("scale", {array(0), array(2) + 4096});
  EXPECT_EQ(edges(), Dependencies({{}, {}, {}}));
  EXPECT_EQ(graph.evidence, Evidence::footprints);
}

TEST(Effects, AccumulatorsWaitForAllButEachOther) {
  std::vector<Effects> effects(5);
  effects[1].accumulates = effects[3].accumulates = true;
  effects[4].is_visible = true;
  EXPECT_EQ(needed_edges({{}, {0}, {1}, {2}, {3}}, effects),
            Dependencies({{}, {0}, {}, {0, 2}, {1, 3}}));
}

TEST_F(GraphImport, KeepsJustTheHazards) {
  launch("scale", {array(0), array(1)});
  launch("scale", {array(0), array(2)});             // Only shares an input.
  launch("through_view", {64, array(1), array(3)});  // Reads what the first wrote.
  launch("scale", {array(4), array(0) + 256});       // Writes what the first two read.
  launch("scale", {array(4), array(3)});             // Writes what the third wrote.
  EXPECT_EQ(edges(), Dependencies({{}, {}, {0}, {0, 1}, {2}}));
  EXPECT_THAT(limits(), ElementsAre("4 of 4 edges are not needed. The longest chain of nodes is "
                                    "3, and was 5."));
}

TEST_F(GraphImport, AddsNoEdgeBetweenBranchesThatShareAnAllocation) {
  launch("scale", {array(0), array(1)});
  launch("scale", {array(0), array(1) + 4096}).task.after = {};
  EXPECT_EQ(edges(), Dependencies({{}, {}}));
}

TEST_F(GraphImport, TellsNamedPartsOfOneAllocationApart) {
  launch("count", {array(0), array(1)});
  launch("count", {array(0), array(1) + 4096});
  EXPECT_EQ(edges(), Dependencies({{}, {0}}));
  name_only({named(array(0)), named(array(1), 4096), named(array(1) + 4096, 4096)});
  EXPECT_EQ(edges(), Dependencies({{}, {}}));
  // Through the part that is not named, it may reach all of the allocation.
  options.buffers.pop_back();
  options.kernels_stay_in_allocations = true;
  EXPECT_EQ(edges(), Dependencies({{}, {0}}));
}

TEST_F(GraphImport, OrdersWhatItCannotSeeThroughWithEverything) {
  launch("scale", {array(0), array(1)});
  launch("scale", {array(2), array(3)});
  launch("chase", {array(4), array(5)});
  launch("scale", {array(6), array(7)});
  launch("library_kernel", {});
  launch("scale", {array(8), array(9)});
  add(HostFunction());
  launch("with_weights", {array(10)});
  launch("scale", {array(11), array(12)}).peculiarity = "it has a priority";
  EXPECT_EQ(edges(), Dependencies({{}, {}, {0, 1}, {2}, {3}, {4}, {5}, {6}, {7}}));
  EXPECT_THAT(limits(), AllOf(Contains("Left unfused 1 library_kernel: no PTX."),
                              Contains("Left unfused 1 scale: it has a priority."),
                              Contains(HasSubstr("1 with_weights: it uses a __device__ or")),
                              Contains(HasSubstr("edges of 1 chase: it follows a pointer"))));
  EXPECT_NE(graph.mix.tasks[2].rewritable(), nullptr);
  EXPECT_TRUE(graph.mix.tasks[7].launch() && !graph.mix.tasks[7].rewritable());
}

TEST_F(GraphImport, OrdersAKernelWhoseMemoryIsNotNamed) {
  name_only({named(array(0)), named(array(1)), named(array(2))});
  launch("scale", {array(0), array(1)});
  launch("gather", {array(5), array(0), array(2)});
  launch("scale", {0x550000000000, array(1)});  // CUDA does not know this one.
  EXPECT_EQ(edges(), Dependencies({{}, {0}, {1}}));
  EXPECT_THAT(limits(), Contains(HasSubstr("not among the named buffers")));
}

TEST_F(GraphImport, SeesAnEndPointerWalkIntoTheArrayBefore) {
  launch("scale", {array(5), array(1) - 4096});
  launch("scale", {array(1), array(3)});
  launch("backwards", {array(1), array(4)});
  EXPECT_EQ(edges(), Dependencies({{}, {}, {0}}));
}

TEST_F(GraphImport, KeepsSignalsAndClocksInTheirPlaces) {
  launch("scale", {array(0), array(1)});
  launch("raise_flag", {array(2)});
  launch("scale", {array(3), array(4)});
  launch("tell_host", {array(5)});
  launch("scale", {array(6), array(7)});
  launch("stamp", {array(8)});
  EXPECT_EQ(edges(), Dependencies({{}, {0}, {1}, {2}, {3}, {4}}));
}

TEST_F(GraphImport, TakesASingleThreadsAtomicForASignal) {
  launch("scale", {array(0), array(1)});
  KernelLaunch& counting = kernel_of(launch("count", {array(2), array(3)}));
  EXPECT_EQ(edges(), Dependencies({{}, {}}));
  counting.grid = counting.block = {1};
  EXPECT_EQ(edges(), Dependencies({{}, {0}}));
}

TEST_F(GraphImport, SuspectsAWaitWhereNoLoopShowsIt) {
  launch("await_by_recursion", {array(0)});
  launch("with_gain", {array(1)});
  EXPECT_THAT(import().waiters, ElementsAre(0));
}

TEST_F(GraphImport, FixesAGraphInWhichAKernelPollsBesideOtherWork) {
  launch("scale", {array(0), array(1)});
  launch("await_flag", {array(2)});
  launch("library_kernel", {});
  EXPECT_EQ(import().why_fixed, "");
  EXPECT_THAT(graph.waiters, ElementsAre(1, 2));
  launch("raise_flag", {array(2)}).task.after = {0};
  EXPECT_THAT(import().why_fixed, HasSubstr("await_flag[1] polls"));
}

TEST_F(GraphImport, OrdersCopiesByTheirBytes) {
  copy(pinned_array(0), array(0), 256);
  copy(pinned_array(1), array(0) + 256, 256);
  launch("scale", {array(0), array(1)});
  copy(array(2), array(3));
  add(Memset{{array(1), array(1) + 4}});
  add(Memcpy());  // To a CUDA array.
  EXPECT_EQ(edges(), Dependencies({{}, {}, {0, 1}, {}, {2}, {3, 4}}));
}

TEST_F(GraphImport, LetsNothingThatTheHostCanSeeComeEarly) {
  launch("scale", {array(0), array(1)});
  copy(array(2), pinned_array(0));
  launch("scale", {array(3), array(4)});
  launch("scale", {array(5), pinned_array(1)});
  EXPECT_EQ(edges(), Dependencies({{}, {0}, {}, {1, 2}}));
}

TEST_F(GraphImport, LeavesTwoKernelsOfOneNameUnfused) {
  launch("scale", {array(0), array(1)});
  launch("scale", {array(2), array(3)}).kernel = 1;
  snapshot.kernels.push_back(snapshot.kernels[0]);
  found.push_back(found[0]);
  EXPECT_THAT(limits(), Contains(HasSubstr("1 scale and 1 scale #2: its name is ambiguous")));
}

TEST_F(GraphImport, ShortensLongNamesAndKeepsThemApart) {
  const std::string start(57, 'k');
  launch(start + "_one_tile", {});
  launch(start + "_other_tile", {});
  launch("_ZN2ns4sortIiEEvPT_", {});
  const std::vector<Task>& tasks = import().mix.tasks;
  EXPECT_EQ(tasks[0].name, start + "...[0]");
  EXPECT_EQ(tasks[1].what(), start + "... #2");
  EXPECT_EQ(tasks[2].what(), "ns::sort<int>");
}

TEST_F(GraphImport, FusesTheOtherModulesIfOneDoesNotAssemble) {
  launch("scale", {array(0), array(1)});
  launch("k", {});
  found[1] = {std::make_shared<const ptx::Module>(ptx::parse(
      "bad.ptx", ".version 9.0\n.target sm_90\n.address_size 64\n.entry k() { add.q7 a, b; }"))};
  EXPECT_THAT(limits(), Contains(HasSubstr("1 k: bad.ptx: its PTX does not assemble")));
  EXPECT_NE(graph.mix.tasks[0].rewritable(), nullptr);
}

TEST_F(GraphImport, TellsTheVerifierWhatMayChange) {
  name_only({named(array(0)), named(array(1)), named(array(2)), named(0x550000000000)});
  launch("scale", {array(0), array(1)});
  EXPECT_THAT(written_buffers(import().mix), ElementsAre(false, true, false, false));
  add(HostFunction());
  launch("chase", {array(2), array(1)});
  EXPECT_THAT(written_buffers(import().mix), ElementsAre(true, true, true, true));
}

TEST_F(GraphImport, RefusesToRunWhatItCouldNotRestore) {
  const auto fails_with = [&](const char* words) {
    EXPECT_THAT([&] { (void)with_all_outputs(import()); },
                ThrowsMessage<InputError>(HasSubstr(words)));
  };
  options = {};
  launch("scale", {array(0), array(1) + 8});
  copy(array(1), array(2));
  fails_with("copy[1] writes to the 65536 bytes at");  // It may leave gaps.
  std::get<Memcpy>(snapshot.nodes[1].task.work).is_linear = true;
  EXPECT_NO_THROW((void)with_all_outputs(import()));
  const auto saved = [&] {
    return to_vector(with_all_outputs(import()).buffers, [](const Buffer& buffer) {
      return std::pair(std::bit_cast<std::uintptr_t>(buffer.borrowed), buffer.bytes());
    });
  };
  using testing::Pair;
  EXPECT_THAT(saved(), ElementsAre(Pair(array(1) + 8, 4096), Pair(array(2), array_bytes)));
  launch("library_kernel", {});
  fails_with("what library_kernel[2] writes is not known");
  options.buffers = {named(array(2) + 100, 100)};
  EXPECT_THAT(saved(), ElementsAre(Pair(array(2) + 100, 100), Pair(array(1) + 8, 4096),
                                   Pair(array(2), 100), Pair(array(2) + 200, array_bytes - 200)));
  launch("count", {array(0), array(3)});
  fails_with("count[3] writes to the 65536 bytes at");
  options.kernels_stay_in_allocations = true;
  fails_with("count[3] writes to the 65536 bytes at");
  EXPECT_EQ(graph.mix.buffers.size(), 1) << "a saved plan depends only on the named ones";
}

TEST(KnownMemory, NamesTheBufferThatCannotBeRight) {
  const auto fails_with = [](std::vector<NamedBuffer> buffers, const char* words) {
    const GraphOptions options{.buffers = std::move(buffers)};
    EXPECT_THAT([&] { return KnownMemory(options, find_on_paper); },
                ThrowsMessage<InputError>(HasSubstr(words)));
  };
  const void* const first = named(array(0)).data;
  fails_with({{nullptr, 4, "x"}}, "x: its address is null");
  fails_with({named(array(0) + 16)}, "buffers[0]: it has 65536 bytes, but its allocation ends");
  fails_with({named(array(0) + 64, 64), {first, 65, "y"}}, "y overlaps buffers[0]");
  fails_with({{first, 6, "z", NamedBuffer::Type::f32}}, "multiples of 4 bytes");
  fails_with({{.data = first, .bytes = 4, .rtol = 1e-3}}, "needs a floating-point type");
  fails_with({{first, 4, "", NamedBuffer::Type::f32, -1}}, "not negative");
  fails_with({{first, static_cast<std::size_t>(-4)}}, "size cannot be right");
}

TEST(KnownMemory, CutsNestedBuffersIntoPiecesThatDoNotOverlap) {
  NamedBuffer pool = named(array(0), 4096);
  pool.type = NamedBuffer::Type::f32;
  pool.rtol = 0.5;
  const GraphOptions options{.buffers = {named(array(0) + 1024, 1024), pool, named(array(0), 512),
                                         named(array(0) + 1536, 2)}};
  const KnownMemory memory(options, find_on_paper);
  std::vector<std::tuple<std::size_t, std::size_t, double>> pieces;
  for (const BufferId id : memory.buffers_in({array(0), array(1)})) {
    const Buffer& piece = memory.buffers()[id];
    pieces.emplace_back(std::bit_cast<std::uintptr_t>(piece.borrowed) - array(0), piece.bytes(),
                        piece.tolerance.rtol);
  }
  EXPECT_EQ(pieces, (decltype(pieces){{0, 512, 0.5},
                                      {512, 512, 0.5},
                                      {1024, 512, 0.5},
                                      {1536, 2, 0},
                                      {1538, 510, 0},
                                      {2048, 2048, 0.5}}));
  const auto bytes_at = [&](std::size_t offset) {
    return memory.area_at(array(0) + offset).value_or(KnownMemory::Area()).range.bytes();
  };
  EXPECT_THAT(
      (std::vector{bytes_at(0), bytes_at(4), bytes_at(600), bytes_at(1024), bytes_at(1600)}),
      ElementsAre(4096, 512, 4096, 1024, 1024));
}

TEST(KnownMemory, FindsWhereEachBufferLives) {
  const GraphOptions options{
      .buffers = {named(array(0)), named(pinned_array(0)), named(0x550000000000), {}}};
  const KnownMemory memory(options, find_on_paper);
  std::vector<Space> spaces;
  for (const Buffer& buffer : memory.buffers()) spaces.push_back(buffer.space);
  EXPECT_THAT(spaces, ElementsAre(Space::device, Space::mapped, Space::pageable, Space::device));
  EXPECT_THAT(memory.buffers_in({pinned_array(0) + 1, array(0) + 1}), ElementsAre(1, 0));
}

TEST(Account, SaysWhetherAGainWasMeasured) {
  Account account{.changed = true, .nodes_before = 9, .nodes_after = 2};
  const std::vector<std::string> lines = {"Fused\x1b all."};
  EXPECT_EQ(format_account("g", account, lines),
            "g: 9 nodes became 2. Nothing was run, so no gain was measured.\n  Fused\\x1b all.\n");
  account.original_us = 30;
  account.optimized_us = 7.5;
  EXPECT_THAT(format_account("g", account, {}), HasSubstr("measured at 7.50 us against 30.0 us"));
  EXPECT_EQ(format_account("g", {.reason = "it has no work"}, {}),
            "g: unchanged, since it has no work.\n");
}

}  // namespace
}  // namespace fatkernel::test
