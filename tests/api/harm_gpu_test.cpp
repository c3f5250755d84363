// What must not happen to the program that calls the library.
#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <thread>

#include <malloc.h>

#include "tests/api/graph_test.hpp"

namespace fatkernel::test {
namespace {

using testing::HasSubstr;

class HarmGpu : public GraphTest {
 protected:
  /// Eight chains of twelve kernels that add to one array, so every run of each must count.
  Graph chains_of_sums(Word* sums) {
    Capture capture(8);
    for (unsigned i = 0; i < 96; ++i) add_atomically({capture.stream(i % 8)}, sums, i);
    return capture.end();
  }

  [[nodiscard]] static std::string status_of(const Result& result, const std::string& strategy) {
    return std::ranges::find(result.rows, strategy, &Result::Row::strategy)->status;
  }
};

TEST_F(HarmGpu, TwoInstancesThatRunAtOnceAreAsRightAsTwoOfTheOriginal) {
  constexpr int replays = 300;
  const Graph graph = chains_of_sums(memory.device());
  const Snapshot want = run(graph.get(), 2 * replays);
  for (const GraphOptions& options : {options_for(Knowledge::none), tuning_options()}) {
    const OptimizedGraph result = optimize(graph.get(), options);
    EXPECT_TRUE(options.tune || is_changed(result));
    const Exec instances[] = {instantiate(result.graph()), instantiate(result.graph())};
    const Stream streams[] = {make_stream(cudaStreamNonBlocking),
                              make_stream(cudaStreamNonBlocking)};
    memory.reset();
    check(cudaDeviceSynchronize(), "resetting the arrays");
    for (int i = 0; i < 2 * replays; ++i) {
      check(cudaGraphLaunch(instances[i % 2].get(), streams[i % 2].get()), "launching a result");
    }
    check(cudaDeviceSynchronize(), "running two instances");
    EXPECT_EQ(differences(memory.snapshot(), want), "") << result.account().text;
  }
}

TEST_F(HarmGpu, AKernelThatWaitsStaysBesideTheOneThatItWaitsFor) {
  Word* flag = memory.device();
  Capture capture(2);
  await_flag(capture.stream(0), flag);
  add_independent(capture.stream(0), 40);
  add_independent(capture.stream(1), 40);
  raise_flag(capture.stream(1), flag);
  const Graph graph = capture.end();
  for (const GraphOptions& options : {options_for(Knowledge::named), tuning_options()}) {
    const OptimizedGraph result = optimize_and_check(graph, options);
    EXPECT_THAT(result.account().reason, HasSubstr("polls global memory"));
  }
  EXPECT_THAT([&] { (void)compare(graph.get(), options_for(Knowledge::named)); },
              testing::ThrowsMessage<UnsupportedError>(HasSubstr("polls global memory")));
}

TEST_F(HarmGpu, CompareSkipsStreamsOnlyForAGraphThatNeedsTheProgramsContext) {
  Capture capture;
  add_independent(capture.stream(), 8);
  without_ptx(capture.stream(), memory.device(), 1);
  const Graph graph = capture.end();
  memory.reset();
  GraphOptions options = tuning_options();
  const Result careful = compare(graph.get(), options);
  options.may_alter_process = true;
  const Result whole = compare(graph.get(), options);
  for (const char* strategy : {"serial", "streams", "partitioned"}) {
    EXPECT_EQ(status_of(careful, strategy), "skipped") << careful.text;
    EXPECT_EQ(status_of(whole, strategy), "ok") << whole.text;
  }
  for (const char* strategy : {"original", "graph", "fat", "persistent", "auto"}) {
    EXPECT_EQ(status_of(careful, strategy), "ok") << careful.text;
  }
}

TEST_F(HarmGpu, KnownAnswerCompareAndTuningGiveBackTheirMemory) {
  const Graph graph = independent_kernels(16);
  memory.reset();
  GraphOptions options = tuning_options();
  options.tune_seconds = 0.05;
  const auto used_after = [&](int rounds) {
    for (int round = 0; round < rounds; ++round) {
      (void)compare(graph.get(), options);
      (void)optimize(graph.get(), options);
    }
    std::size_t free = 0;
    std::size_t total = 0;
    check(cudaMemGetInfo(&free, &total), "reading the GPU's free memory");
    return std::pair(total - free, mallinfo2().uordblks);
  };
  const auto [gpu_before, heap_before] = used_after(1);
  const auto [gpu_after, heap_after] = used_after(4);
  EXPECT_LT(gpu_after, gpu_before + (4 << 20));
  EXPECT_LT(heap_after, heap_before + (2 << 20));
}

using HarmGpuDeathTest = HarmGpu;

TEST_F(HarmGpuDeathTest, WhatAnEndedContextOwnedIsNotFreedInTheNext) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");  // A reset would spoil the other tests.
  const auto live_several_times = [&] {
    std::vector<OptimizedGraph> results;
    bool intact = true;
    for (unsigned life = 0; life < 4; ++life) {
      {
        // Each life has more arrays, which take the addresses of the last life's tables.
        const Graph graph = independent_kernels(24 + (8 * life));
        memory.reset();
        results.clear();
        std::this_thread::sleep_for(std::chrono::milliseconds(50));  // CUDA releases in a thread.
        results.push_back(optimize(
            graph.get(), life % 2 == 0 ? options_for(Knowledge::named) : tuning_options()));
        intact = intact && differences(memory.snapshot(), memory.first_contents()).empty();
        memory = {};
      }
      check(cudaDeviceReset(), "resetting the GPU");
    }
    std::_Exit(intact ? 0 : 1);
  };
  EXPECT_EXIT(live_several_times(), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace fatkernel::test
