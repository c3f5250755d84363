// Block chains, in which one block carries a slice down several levels. No test here makes a
// promise about memory.
#include <utility>

#include "tests/api/graph_test.hpp"
#include "tests/support/scratch_folder.hpp"

namespace fatkernel::test {
namespace {

/// The levels take their kernels and block sizes from these lists in turn.
struct ChainShape {
  std::vector<Fold*> kernels;
  std::vector<unsigned> threads;
  unsigned size = array_words;
  unsigned levels = 48;
  unsigned delay = 0;
};

void fold_dynamic_tiles(const Launch& launch, const Word* in, Word* out) {
  reverse_tiles(launch, in, out, 16);
}

class ChainsGpu : public GraphTest {
 protected:
  static constexpr unsigned wide_words = 16384;
  static constexpr int many_replays = 50;

  /// The levels read the two arrays in turn, and update the other.
  static void add_chain(cudaStream_t stream, const ChainShape& shape, Word* from, Word* to) {
    for (unsigned level = 0; level < shape.levels; ++level) {
      const unsigned threads = shape.threads[level % shape.threads.size()];
      shape.kernels[level % shape.kernels.size()]({stream, threads, shape.size, shape.delay}, from,
                                                  to);
      std::swap(from, to);
    }
  }

  /// Each array has a spare word, which shows a write past the end.
  void add_chain(cudaStream_t stream, const ChainShape& shape) {
    Word* from = memory.device(shape.size + 1);
    add_chain(stream, shape, from, memory.device(shape.size + 1));
  }

  Graph chain_of(const ChainShape& shape) {
    return graph_of([&](cudaStream_t stream) { add_chain(stream, shape); });
  }

  OptimizedGraph expect_right(const Graph& graph) {
    const Snapshot want = run(graph.get(), many_replays);
    OptimizedGraph result = optimize(graph.get(), options_for(Knowledge::none));
    EXPECT_TRUE(gives(want, result, many_replays));
    return result;
  }

  OptimizedGraph expect_chained(const Graph& graph) {
    OptimizedGraph result = expect_right(graph);
    EXPECT_TRUE(mentions(result, "block chain"));
    EXPECT_TRUE(has_at_most(4, result));
    return result;
  }

  void expect_split(const Graph& graph) {
    const OptimizedGraph result = expect_right(graph);
    EXPECT_GT(depth_of(result.graph()), 1U) << result.account().text;
  }

  /// Returns whether `update` took the graph. If not, the instance must be as it was.
  bool update_and_check(const Graph& graph, const OptimizedGraph& result, const Graph& recaptured) {
    const Exec exec = instantiate(result.graph());
    std::string why_not;
    const bool is_updated = result.update(exec.get(), recaptured.get(), why_not);
    EXPECT_TRUE(is_updated || !why_not.empty());
    const Snapshot want = run((is_updated ? recaptured : graph).get());
    EXPECT_EQ(differences(run(exec), want), "") << why_not << '\n' << result.account().text;
    return is_updated;
  }
};

TEST_F(ChainsGpu, OneBlockKernelsBecomeOneLaunch) {
  expect_chained(chain_of({.kernels = {fold_permuted}, .threads = {256}, .size = 256}));
}

TEST_F(ChainsGpu, FewBlocksThatEachReadAllOfTheLastLevelBecomeOneLaunch) {
  expect_chained(chain_of({.kernels = {fold_permuted}, .threads = {256}, .levels = 100}));
}

TEST_F(ChainsGpu, AnElementwiseChainBecomesOneLaunch) {
  expect_chained(chain_of({.kernels = {fold}, .threads = {256}, .size = wide_words}));
}

TEST_F(ChainsGpu, ElementwiseLevelsMayDifferInTheirBlockSizes) {
  expect_chained(chain_of({.kernels = {fold}, .threads = {64, 256, 128}, .size = wide_words - 5}));
  expect_right(chain_of({.kernels = {fold}, .threads = {96, 33, 250, 1024}, .size = wide_words}));
}

TEST_F(ChainsGpu, ALevelSeesNewValuesThroughARestrictPointer) {
  expect_chained(chain_of({.kernels = {blend}, .threads = {128}, .size = 512}));
}

TEST_F(ChainsGpu, BlocksSideBySideHaveTheirOwnBarriersAndSharedMemory) {
  expect_chained(chain_of({.kernels = {fold_tiles, fold_permuted}, .threads = {64}, .size = 256}));
  expect_right(chain_of({.kernels = {fold_tiles, fold_dynamic_tiles, fold_permuted},
                         .threads = {128, 64},
                         .size = 500,
                         .delay = 4}));
}

TEST_F(ChainsGpu, BlocksMayEndInPartOfAWarp) {
  for (const unsigned threads : {1, 7, 33, 100}) {
    SCOPED_TRACE(testing::Message() << threads << " threads");
    expect_right(chain_of(
        {.kernels = {fold_tiles, fold_permuted}, .threads = {threads}, .size = (5 * threads) - 1}));
  }
}

TEST_F(ChainsGpu, ThreadsMayExitBeforeABarrier) {
  // The last block loses part of a warp, whole warps, or both.
  for (const unsigned size : {380, 288, 257}) {
    SCOPED_TRACE(testing::Message() << size << " words");
    expect_right(
        chain_of({.kernels = {fold_tiles_or_exit, fold_permuted}, .threads = {128}, .size = size}));
  }
}

TEST_F(ChainsGpu, VotesCountOnlyTheThreadsOfTheirOwnBlock) {
  for (const unsigned threads : {64, 48}) {
    SCOPED_TRACE(testing::Message() << threads << " threads");
    expect_right(
        chain_of({.kernels = {fold_votes, fold_permuted}, .threads = {threads}, .size = 250}));
  }
}

TEST_F(ChainsGpu, ALevelMayHaveMoreBlocksThanABlockHasBarriers) {
  for (const unsigned threads : {64, 32}) {
    SCOPED_TRACE(testing::Message() << threads << " threads");
    expect_right(chain_of({.kernels = {fold_tiles, fold_permuted}, .threads = {threads}}));
  }
}

TEST_F(ChainsGpu, AChainMayHaveMoreLevelsThanOneLaunchHolds) {
  const Graph graph = chain_of({.kernels = {fold_permuted}, .threads = {128}, .levels = 1200});
  EXPECT_TRUE(mentions(optimize_and_check(graph, options_for(Knowledge::none)), "block chain"));
}

TEST_F(ChainsGpu, ChainsOfDifferentShapesRunSideBySide) {
  for (const std::size_t lanes : {1, 6}) {
    SCOPED_TRACE(testing::Message() << lanes << " streams");
    Capture capture(lanes);
    for (unsigned i = 0; i < 6; ++i) {
      add_chain(capture.stream(i % lanes), {.kernels = {fold_permuted},
                                            .threads = {32 * (i + 1)},
                                            .size = 100 * (i + 1),
                                            .levels = 20 + i});
    }
    EXPECT_TRUE(mentions(expect_right(capture.end()), "block chain"));
  }
}

TEST_F(ChainsGpu, WideLevelsThatReadOtherBlocksWordsStayInOrder) {
  for (Fold* crossing : {fold_neighbours, fold_permuted}) {
    expect_split(chain_of({.kernels = {fold, fold, fold, fold, crossing},
                           .threads = {128},
                           .size = wide_words,
                           .delay = 4}));
  }
}

TEST_F(ChainsGpu, ALevelWaitsForOtherBlocksThatStillReadWhatItWrites) {
  Word* data = memory.device(wide_words);
  Word* out = memory.device(wide_words);
  expect_split(graph_of([&](cudaStream_t stream) {
    for (unsigned i = 0; i < 16; ++i) {
      // The reader is the first to need `data`, so only the later write ties their blocks together.
      fold_shifted({stream, 128, wide_words, 20}, data, out, i == 0 ? 1 : 0);
      stir({stream, 128, wide_words}, data, i);
    }
  }));
}

TEST_F(ChainsGpu, AChainThroughTwoMappingsOfOneAllocationStaysRight) {
  if (!has_virtual_memory()) GTEST_SKIP() << "this GPU cannot map memory twice";
  const Mappings mappings = memory.mapped_twice();
  Word* other = memory.device();
  expect_right(graph_of([&](cudaStream_t stream) {
    for (int i = 0; i < 24; ++i) {
      fold({stream}, other, mappings.first);
      fold_permuted({stream}, mappings.second, other);
    }
  }));
}

TEST_F(ChainsGpu, AChainIsTunedWithoutBuffersAndItsPlanCanBeFollowed) {
  const ScratchFolder folder;
  const Graph graph = chain_of({.kernels = {fold_permuted}, .threads = {128}, .size = 256});
  GraphOptions tuning = options_for(Knowledge::none);
  tuning.tune = true;
  tuning.tune_seconds = 0.2;
  tuning.save_plan = folder.path() / "plan.json";
  EXPECT_TRUE(mentions(optimize_and_check(graph, tuning), "block chain"));

  GraphOptions loading = options_for(Knowledge::none);
  loading.load_plan = tuning.save_plan;
  EXPECT_TRUE(has_at_most(4, optimize_and_check(graph, loading)));
}

TEST_F(ChainsGpu, UpdateMovesAChainToOtherArrays) {
  for (const ChainShape& shape :
       {ChainShape{.kernels = {fold_permuted}, .threads = {256}},
        ChainShape{.kernels = {fold}, .threads = {256}, .size = wide_words}}) {
    const Graph graph = chain_of(shape);
    const OptimizedGraph result = expect_chained(graph);
    EXPECT_TRUE(update_and_check(graph, result, chain_of(shape)));
  }
}

TEST_F(ChainsGpu, UpdateIsRefusedOrRightIfBlocksNowReadEachOthersWords) {
  constexpr unsigned margin = 4096;
  Word* arrays[] = {memory.device(wide_words + margin), memory.device(wide_words + margin)};
  const auto shifted = [&](unsigned by_scalar, unsigned by_pointer) {
    return graph_of([&](cudaStream_t stream) {
      for (unsigned level = 0; level < 48; ++level) {
        fold_shifted({stream, 256, wide_words}, arrays[level % 2] + by_pointer,
                     arrays[1 - (level % 2)], by_scalar);
      }
    });
  };
  const Graph graph = shifted(0, 0);
  const OptimizedGraph result = expect_chained(graph);
  for (const unsigned shift : {1U, 256U, margin}) {
    SCOPED_TRACE(testing::Message() << "a shift of " << shift);
    update_and_check(graph, result, shifted(shift, 0));
    update_and_check(graph, result, shifted(0, shift));
  }
}

}  // namespace
}  // namespace fatkernel::test
