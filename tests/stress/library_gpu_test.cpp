#include <array>
#include <future>

#include <fmt/core.h>

#include "tests/api/graph_test.hpp"
#include "tests/stress/stress.hpp"
#include "tests/support/scratch_folder.hpp"

namespace fatkernel::test {
namespace {

using LibraryGpu = GraphTest;

/// Pairs of kernels, of which the second needs the first.
Graph capture_pairs(Memory& memory, Word salt) {
  Capture capture;
  for (unsigned i = 0; i < 16; ++i) {
    Word* data = memory.device();
    stir({capture.stream()}, data, salt + i);
    blend({capture.stream()}, data, memory.device());
  }
  return capture.end();
}

Snapshot run_on(const Memory& memory, cudaGraph_t graph) {
  memory.reset();
  replay(instantiate(graph), 10);
  return memory.snapshot();
}

TEST_F(LibraryGpu, AThousandResultsThatNeverRunKeepNoMemory) {
  const Graph graph = capture_pairs(memory, 0);
  const GraphOptions options = options_for(Knowledge::named);
  expect_no_growth([&] {
    const OptimizedGraph result = optimize(graph.get(), options);
    EXPECT_TRUE(is_changed(result));
    EXPECT_NE(instantiate(result.graph()), nullptr);
  });
}

TEST_F(LibraryGpu, AThousandRunsOfOneInstanceKeepNoMemory) {
  const Graph graph = capture_pairs(memory, 0);
  const Snapshot want = run(graph.get());
  const OptimizedGraph result = optimize(graph.get(), options_for(Knowledge::named));
  ASSERT_TRUE(is_changed(result));
  const Exec exec = instantiate(result.graph());
  expect_no_growth([&] { EXPECT_EQ(differences(run(exec), want), ""); });
}

TEST_F(LibraryGpu, AThousandResultsThatRunKeepNoMemory) {
  const Graph graph = capture_pairs(memory, 0);
  const GraphOptions options = options_for(Knowledge::named);
  const Snapshot want = run(graph.get());
  expect_no_growth([&] {
    const OptimizedGraph result = optimize(graph.get(), options);
    EXPECT_TRUE(is_changed(result));
    EXPECT_TRUE(gives(want, result));
  });
}

/// They start on one empty cache, and each tunes now and then while the others do not.
TEST_F(LibraryGpu, FourThreadsOptimizeTuneRunAndDestroyAtOnce) {
  constexpr unsigned threads = 4;
  const ScratchFolder cache;
  std::array<Memory, threads> memories;
  std::array<Graph, threads> graphs;
  for (unsigned i = 0; i < threads; ++i) graphs[i] = capture_pairs(memories[i], 100 * i);
  const auto work = [&](unsigned thread) {
    const Memory& own = memories[thread];
    const Snapshot want = run_on(own, graphs[thread].get());
    GraphOptions options = tuning_options();
    options.buffers = own.buffers();
    options.cache_folder = cache.path().string();
    for (unsigned round = 0; round < scaled(100) && !HasFailure(); ++round) {
      const Watched watched(fmt::format("thread {}, round {}", thread, round));
      options.tune = round % 25 == 5 * thread;
      const OptimizedGraph result = optimize(graphs[thread].get(), options);
      const Account& account = result.account();
      EXPECT_TRUE(options.tune ? account.original_us.has_value() : account.changed) << account.text;
      EXPECT_EQ(differences(run_on(own, result.graph()), want), "") << account.text;
    }
  };
  std::array<std::future<void>, threads> futures;
  for (unsigned i = 0; i < threads; ++i) futures[i] = std::async(std::launch::async, work, i);
  for (std::future<void>& future : futures) EXPECT_NO_THROW(future.get());
}

TEST_F(LibraryGpu, AFullGpuStopsOnlyTuningAndHarmsNothing) {
  const Graph graph = capture_pairs(memory, 0);
  const GraphOptions options = options_for(Knowledge::named);
  const Snapshot want = run(graph.get());
  const OptimizedGraph earlier = optimize_and_check(graph, options);
  ASSERT_TRUE(is_changed(earlier));
  {
    const auto held = fill_gpu(0);
    EXPECT_TRUE(is_changed(optimize(graph.get(), options)));  // Its code is loaded already.
    try {  // Tuning leaves the graph as it is, if it gets as far as seeing that it has no room.
      EXPECT_TRUE(mentions(optimize(graph.get(), tuning_options()), "GiB of GPU memory"));
    } catch (const std::runtime_error& error) {
      EXPECT_THAT(error.what(), testing::HasSubstr("out of memory"));
    }
  }
  EXPECT_EQ(differences(memory.snapshot(), want), "");
  EXPECT_TRUE(gives(want, earlier));
  EXPECT_TRUE(is_changed(optimize_and_check(graph, options)));
}

}  // namespace
}  // namespace fatkernel::test
