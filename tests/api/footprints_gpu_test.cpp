// What `optimize`, tuning, `compare` and `update` make of the bytes that each launch touches. No
// test here makes a promise about memory.
#include <functional>
#include <utility>

#include "tests/api/graph_test.hpp"

namespace fatkernel::test {
namespace {

class FootprintsGpu : public GraphTest {
 protected:
  /// A launch over so many words has more threads than one block can carry.
  static constexpr unsigned wide_words = 4096;
  static constexpr unsigned slices = 48;
  static constexpr unsigned slice_words = 1001;
  static constexpr unsigned pool_words = slices * slice_words;
  static constexpr unsigned pitch = 130;  ///< Of a square field, whose border is only read.

  OptimizedGraph optimize_unaided(const Graph& graph) {
    return optimize_and_check(graph, options_for(Knowledge::none));
  }

  [[nodiscard]] GraphOptions tuning_unaided() const {
    GraphOptions options = options_for(Knowledge::none);
    options.tune = true;
    options.tune_seconds = 0.05;
    return options;
  }

  void add_wide(cudaStream_t stream) {
    for (unsigned i = 0; i < 16; ++i) stir({stream, 128, wide_words}, memory.device(wide_words), i);
  }

  /// One stream, with independent kernels before, between and after the two.
  Graph among_independent(const StreamWork& earlier, const StreamWork& later) {
    return graph_of([&](cudaStream_t stream) {
      add_wide(stream);
      earlier(stream);
      add_wide(stream);
      later(stream);
      add_wide(stream);
    });
  }

  /// Whether two launches of `work` each stay between the independent kernels around them.
  testing::AssertionResult keeps_all_edges(const StreamWork& work) {
    const OptimizedGraph result = optimize_unaided(among_independent(work, work));
    return testing::AssertionResult(depth_of(result.graph()) >= 5) << result.account().text;
  }

  /// The slices touch if `step` is `slice_words`, and overlap if it is less.
  static Graph stirred_slices(Word* pool, unsigned step = slice_words, Word salt = 0) {
    return graph_of([&](cudaStream_t stream) {
      for (unsigned i = 0; i < slices; ++i) {
        stir({stream, 128, slice_words}, pool + (i * step), salt + i);
      }
    });
  }

  /// Strips of three columns, each `step` to the right of the last.
  static Graph folded_strips(const Word* in, Word* out, unsigned step) {
    return graph_of([&](cudaStream_t stream) {
      for (unsigned i = 0; i < 32; ++i) {
        fold_region({stream}, {pitch, 1 + (i * step), 1, 3, pitch - 2}, in, out);
      }
    });
  }

  /// Kernels and a memset that write parts of three arrays.
  Graph known_writes() {
    Word* pool = memory.device(pool_words);
    Word* fields[] = {memory.device(pitch * pitch), memory.device(pitch * pitch)};
    return graph_of([&](cudaStream_t stream) {
      for (unsigned i = 0; i < slices; i += 2) {
        stir({stream, 128, slice_words}, pool + (i * slice_words), i);
      }
      add_elements_memset(stream, pool + slice_words, 7, sizeof(Word), 100);
      fold_region({stream}, {pitch, 5, 7, 20, 30}, fields[0], fields[1]);
      fold_region({stream}, {pitch, 10, 20, 40, 9}, fields[1], fields[0]);
    });
  }

  void expect_update_taken(const OptimizedGraph& result, const Graph& recaptured) const {
    SCOPED_TRACE(result.account().text);
    const Exec exec = instantiate(result.graph());
    std::string why_not;
    EXPECT_TRUE(result.update(exec.get(), recaptured.get(), why_not)) << why_not;
    const Snapshot want = run(recaptured.get());
    EXPECT_EQ(differences(run(exec), want), "");
  }

  void expect_update_refused(const Graph& graph, const OptimizedGraph& result,
                             const Graph& recaptured) const {
    SCOPED_TRACE(result.account().text);
    const Exec exec = instantiate(result.graph());
    std::string why_not;
    EXPECT_FALSE(result.update(exec.get(), recaptured.get(), why_not));
    EXPECT_NE(why_not, "");
    const Snapshot want = run(graph.get());
    EXPECT_EQ(differences(run(exec), want), "");
  }
};

TEST_F(FootprintsGpu, KernelsOnArraysOfTheirOwnLoseTheirEdges) {
  const StreamWork ordinary = [&](cudaStream_t stream) { stir({stream}, memory.device(), 1); };
  const OptimizedGraph result = optimize_unaided(among_independent(ordinary, ordinary));
  EXPECT_TRUE(has_at_most(4, result));
}

TEST_F(FootprintsGpu, SlicesThatTouchLoseTheirEdges) {
  EXPECT_TRUE(has_at_most(4, optimize_unaided(stirred_slices(memory.device(pool_words)))));
}

TEST_F(FootprintsGpu, RegionsWhoseRowsInterleaveLoseTheirEdges) {
  const Word* in = memory.device(pitch * pitch);
  EXPECT_TRUE(has_at_most(4, optimize_unaided(folded_strips(in, memory.device(pitch * pitch), 3))));
}

TEST_F(FootprintsGpu, SlicesThatShareOneWordKeepTheirOrder) {
  Word* lower = memory.device(2 * array_words);
  Word* upper = lower + array_words - 1;
  Word* other = memory.device();
  for (const auto& [first, second] : {std::pair(lower, upper), {upper, lower}}) {
    Word* const earlier = first;
    Word* const later = second;
    const StreamWork slow_write = [&](cudaStream_t stream) { stir(slow(stream), earlier, 1); };
    const StreamWork slow_read = [&](cudaStream_t stream) { blend(slow(stream), earlier, other); };
    const StreamWork write = [&](cudaStream_t stream) { stir({stream}, later, 2); };
    const StreamWork read = [&](cudaStream_t stream) { blend({stream}, later, other); };
    EXPECT_TRUE(is_changed(optimize_unaided(among_independent(slow_write, write))));
    EXPECT_TRUE(is_changed(optimize_unaided(among_independent(slow_write, read))));
    EXPECT_TRUE(is_changed(optimize_unaided(among_independent(slow_read, write))));
  }
}

TEST_F(FootprintsGpu, ARegionWaitsForTheOneCellOfItsHaloThatAnotherWrites) {
  const Word* in = memory.device(pitch * pitch);
  Word* middle = memory.device(pitch * pitch);
  Word* out = memory.device(pitch * pitch);
  const Region reader{pitch, 20, 20, 30, 30};
  // To its left and right, above it and below it.
  for (const Region& cell : {Region{pitch, 19, 49, 1, 1}, Region{pitch, 50, 20, 1, 1},
                             Region{pitch, 49, 19, 1, 1}, Region{pitch, 20, 50, 1, 1}}) {
    SCOPED_TRACE(testing::Message() << "column " << cell.left << ", row " << cell.top);
    EXPECT_TRUE(is_changed(optimize_unaided(among_independent(
        [&](cudaStream_t stream) { fold_region(slow(stream), cell, in, middle); },
        [&](cudaStream_t stream) { fold_region({stream}, reader, middle, out); }))));
  }
}

TEST_F(FootprintsGpu, TheTilesOfAStencilWaitOnlyForTheStepBefore) {
  constexpr unsigned steps = 6;
  Word* fields[] = {memory.device(pitch * pitch), memory.device(pitch * pitch)};
  const Graph graph = graph_of([&](cudaStream_t stream) {
    for (unsigned step = 0; step < steps; ++step) {
      for (unsigned tile = 0; tile < 16; ++tile) {
        const Region region{pitch, 1 + (32 * (tile % 4)), 1 + (32 * (tile / 4)), 32, 32};
        fold_region({.stream = stream, .delay = tile % 5 == 0 ? 20U : 0U}, region, fields[step % 2],
                    fields[1 - (step % 2)]);
      }
    }
  });
  const OptimizedGraph result = optimize_unaided(graph);
  EXPECT_LE(depth_of(result.graph()), 2 * steps) << result.account().text;
}

TEST_F(FootprintsGpu, AKernelThatTouchesPinnedOrManagedMemoryKeepsAllItsEdges) {
  using Make = Word* (Memory::*)();
  for (const Make make : {&Memory::pinned, &Memory::managed}) {
    SCOPED_TRACE(make == &Memory::pinned ? "pinned" : "managed");
    memory = {};
    EXPECT_TRUE(keeps_all_edges([&](cudaStream_t stream) { stir({stream}, (memory.*make)(), 1); }));
    EXPECT_TRUE(keeps_all_edges([&](cudaStream_t stream) {
      const Word* in = (memory.*make)();
      blend({stream}, in, memory.device());
    }));
  }
}

TEST_F(FootprintsGpu, TwoMappingsOfOneAllocationKeepTheirOrder) {
  if (!has_virtual_memory()) GTEST_SKIP() << "this GPU cannot map memory twice";
  const Mappings mappings = memory.mapped_twice();
  Word* out = memory.device();
  const StreamWork write = [&](cudaStream_t stream) { stir(slow(stream), mappings.first, 1); };
  const StreamWork read = [&](cudaStream_t stream) { blend({stream}, mappings.second, out); };
  const OptimizedGraph result = optimize_unaided(among_independent(write, read));
  EXPECT_GE(depth_of(result.graph()), 5U) << result.account().text;

  optimize_unaided(among_independent(
      [&](cudaStream_t stream) { blend(slow(stream), mappings.first, out); },
      [&](cudaStream_t stream) { add_copy(stream, memory.device(), mappings.second); }));
}

TEST_F(FootprintsGpu, AKernelThatMayRaiseAFlagKeepsAllItsEdges) {
  for (const Signal signal :
       {Signal::atomic_add, Signal::exchange, Signal::volatile_store, Signal::fence}) {
    SCOPED_TRACE(testing::Message() << "signal " << static_cast<int>(signal));
    memory = {};
    EXPECT_TRUE(keeps_all_edges(
        [&](cudaStream_t stream) { send_signal(stream, signal, memory.device()); }));
  }
}

TEST_F(FootprintsGpu, AScatterKeepsAllItsEdges) {
  const Word* places = memory.permutation();
  EXPECT_TRUE(
      keeps_all_edges([&](cudaStream_t stream) { scatter({stream}, places, memory.device()); }));
}

TEST_F(FootprintsGpu, AGatherKeepsItsOrderWithAWriterOfWhatItReads) {
  const Word* indices = memory.device();
  Word* in = memory.device();
  Word* out = memory.device();
  optimize_unaided(
      among_independent([&](cudaStream_t stream) { stir(slow(stream), in, 1); },
                        [&](cudaStream_t stream) { gather({stream}, indices, in, out); }));
  optimize_unaided(
      among_independent([&](cudaStream_t stream) { gather(slow(stream), indices, in, out); },
                        [&](cudaStream_t stream) { stir({stream}, in, 1); }));
}

TEST_F(FootprintsGpu, AtomicSumsWaitForEarlierKernelsButNotForEachOther) {
  const Word* in = memory.device(wide_words);
  const OptimizedGraph result = optimize_unaided(graph_of([&](cudaStream_t stream) {
    add_wide(stream);
    for (int i = 0; i < 32; ++i) {
      accumulate({stream, 128, wide_words}, in, memory.device(wide_words));
    }
  }));
  EXPECT_TRUE(has_at_most(4, result));
  EXPECT_GE(depth_of(result.graph()), 2U) << result.account().text;
}

TEST_F(FootprintsGpu, AReaderOfAtomicSumsWaitsForThemAll) {
  Word* in = memory.device();
  Word* sums = memory.device();
  optimize_unaided(among_independent(
      [&](cudaStream_t stream) {
        stir(slow(stream), in, 1);
        for (int i = 0; i < 8; ++i) accumulate({stream}, in, sums);
      },
      [&](cudaStream_t stream) { blend({stream}, sums, memory.device()); }));
}

TEST_F(FootprintsGpu, TuningRestoresKnownWritesWithoutBuffers) {
  const Graph graph = known_writes();
  const Snapshot want = run(graph.get());
  memory.reset();
  const OptimizedGraph result = optimize(graph.get(), tuning_unaided());
  SCOPED_TRACE(result.account().text);
  EXPECT_TRUE(result.account().original_us.has_value());
  EXPECT_EQ(differences(memory.snapshot(), memory.first_contents()), "");
  EXPECT_TRUE(gives(want, result));
}

TEST_F(FootprintsGpu, CompareRestoresKnownWritesWithoutBuffers) {
  const Graph graph = known_writes();
  memory.reset();
  const Result result = compare(graph.get(), tuning_unaided());
  SCOPED_TRACE(result.text);
  EXPECT_EQ(differences(memory.snapshot(), memory.first_contents()), "");
  for (const Result::Row& row : result.rows) {
    EXPECT_NE(row.status, "wrong") << row.strategy;
    if (row.strategy != "original" && row.strategy != "auto") continue;
    EXPECT_EQ(row.status, "ok") << row.strategy;
  }
}

TEST_F(FootprintsGpu, TuningAndCompareNeedBuffersForAScatter) {
  const Word* places = memory.permutation();
  const Graph graph = graph_of([&](cudaStream_t stream) {
    add_independent(stream, 16);
    scatter({stream}, places, memory.device());
  });
  memory.reset();
  GraphOptions options = tuning_unaided();
  EXPECT_THROW((void)optimize(graph.get(), options), InputError);
  EXPECT_THROW((void)compare(graph.get(), options), InputError);
  check(cudaDeviceSynchronize(), "waiting for any launch");
  EXPECT_EQ(differences(memory.snapshot(), memory.first_contents()), "");

  options.buffers = memory.buffers();
  EXPECT_TRUE(optimize_and_check(graph, options).account().original_us.has_value());
}

TEST_F(FootprintsGpu, UpdateTakesPointersThatStayApart) {
  Word* pool = memory.device(pool_words);
  Word* larger = memory.device(2 * pool_words);
  const OptimizedGraph result = optimize_unaided(stirred_slices(pool));
  EXPECT_TRUE(has_at_most(4, result));
  expect_update_taken(result, stirred_slices(larger, slice_words, 1));
  expect_update_taken(result, stirred_slices(larger + 3, slice_words + 7, 2));
}

TEST_F(FootprintsGpu, UpdateRefusesPointersThatNowOverlap) {
  Word* pool = memory.device(pool_words);
  const Graph graph = stirred_slices(pool);
  const OptimizedGraph result = optimize_unaided(graph);
  EXPECT_TRUE(has_at_most(4, result));
  for (const unsigned step : {slice_words - 1, 0U}) {
    expect_update_refused(graph, result, stirred_slices(pool, step, 1));
  }
}

TEST_F(FootprintsGpu, UpdateChecksScalarsThatMoveARegion) {
  const Word* in = memory.device(pitch * pitch);
  Word* out = memory.device(pitch * pitch);
  const Graph graph = folded_strips(in, out, 3);
  const OptimizedGraph result = optimize_unaided(graph);
  EXPECT_TRUE(has_at_most(4, result));
  expect_update_taken(result, folded_strips(in, out, 4));
  expect_update_refused(graph, result, folded_strips(in, out, 2));
}

TEST_F(FootprintsGpu, UpdateRefusesAPointerThatMovesToPinnedOrManagedMemory) {
  std::vector<Word*> arrays(slices);
  for (Word*& array : arrays) array = memory.device();
  const auto with_middle = [&](Word* middle) {
    arrays[slices / 2] = middle;
    return graph_of([&](cudaStream_t stream) {
      for (Word* array : arrays) stir({stream}, array, 1);
    });
  };
  const Graph graph = with_middle(memory.device());
  const OptimizedGraph result = optimize_unaided(graph);
  EXPECT_TRUE(has_at_most(4, result));
  expect_update_refused(graph, result, with_middle(memory.pinned()));
  expect_update_refused(graph, result, with_middle(memory.managed()));
}

}  // namespace
}  // namespace fatkernel::test
