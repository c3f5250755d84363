// What `optimize` leaves alone, and what lives how long.
#include <algorithm>
#include <atomic>
#include <chrono>
#include <csignal>
#include <future>
#include <thread>

#include <malloc.h>

#include "tests/api/graph_test.hpp"

namespace fatkernel::test {
namespace {

using testing::UnorderedElementsAreArray;

class OwnershipGpu : public GraphTest {
 protected:
  /// Runs the child twice, between kernels that share `data` with it.
  static Graph parent_of(cudaGraph_t child, Word* data) {
    Capture capture;
    stir(slow(capture.stream()), data, 1);
    add_child(capture.stream(), child);
    add_child(capture.stream(), child);
    stir({capture.stream()}, data, 2);
    return capture.end();
  }

  Graph graph_that_updates(Word* data) {
    Capture capture;
    stir(slow(capture.stream()), data, 3);
    add_independent(capture.stream(), 48);
    return capture.end();
  }

  /// Would reuse any memory that the library had freed too soon.
  void optimize_others(const Graph& other) const {
    for (int i = 0; i < 3; ++i) {
      std::this_thread::sleep_for(std::chrono::milliseconds(10));  // CUDA releases in a thread.
      EXPECT_TRUE(is_changed(optimize(other.get(), options_for(Knowledge::named))));
    }
  }
};

TEST_F(OwnershipGpu, TheGivenGraphIsLeftAsItIsAndIsNotNeededAfterwards) {
  Word* data = memory.device();
  HostWork work{memory.pinned(), memory.pinned()};
  Capture capture(3);
  for (std::size_t lane = 0; lane < 3; ++lane) add_independent(capture.stream(lane), 24);
  add_copy(capture.stream(), data, work.out);
  add_host_function(capture.stream(), work);
  add_child(capture.stream(), graph_that_updates(data).get());
  Graph graph = capture.end();
  const std::vector<cudaGraphNode_t> nodes = nodes_of(graph.get());
  const std::vector<Edge> edges = edges_of(graph.get());
  const Snapshot want = run(graph.get());

  const OptimizedGraph result = optimize(graph.get(), options_for(Knowledge::named));
  EXPECT_TRUE(is_changed(result));
  EXPECT_NE(result.graph(), graph.get());
  EXPECT_THAT(nodes_of(graph.get()), UnorderedElementsAreArray(nodes));
  EXPECT_THAT(edges_of(graph.get()), UnorderedElementsAreArray(edges));
  EXPECT_EQ(differences(run(graph.get()), want), "");

  const Account& account = result.account();
  EXPECT_EQ(account.reason, "");
  EXPECT_EQ(account.nodes_before, nodes.size());
  EXPECT_EQ(account.nodes_after, nodes_of(result.graph()).size());
  EXPECT_THAT(account.text, testing::EndsWith("\n"));

  graph.reset();
  EXPECT_TRUE(gives(want, result));
}

TEST_F(OwnershipGpu, AnUnchangedResultOutlivesTheGivenGraphToo) {
  Graph graph = independent_kernels(1);
  const Snapshot want = run(graph.get());
  const OptimizedGraph result = optimize(graph.get(), options_for(Knowledge::none));
  EXPECT_FALSE(is_changed(result));
  ASSERT_NE(result.graph(), graph.get());
  graph.reset();
  EXPECT_TRUE(gives(want, result));
}

TEST_F(OwnershipGpu, WhatIsMadeFromAResultOutlivesIt) {
  Word* data = memory.device();
  const Graph graph = graph_that_updates(data);
  const Graph other = independent_kernels(49);
  const Snapshot want = run(graph.get());
  const Snapshot want_as_child = run(parent_of(graph.get(), data).get());
  const auto optimized = [&] {
    OptimizedGraph result = optimize(graph.get(), options_for(Knowledge::named));
    EXPECT_TRUE(is_changed(result));
    return result;
  };

  const Exec exec = instantiate(optimized().graph());
  Graph parent = parent_of(optimized().graph(), data);
  cudaGraph_t handle = nullptr;
  check(cudaGraphClone(&handle, optimized().graph()), "cloning the result");
  const Graph clone(handle, cudaGraphDestroy);
  optimize_others(other);
  EXPECT_EQ(differences(run(exec), want), "");
  EXPECT_EQ(differences(run(clone.get()), want), "");
  EXPECT_EQ(differences(run(parent.get()), want_as_child), "");

  const Exec parents_exec = instantiate(parent.get());
  parent.reset();
  optimize_others(other);
  EXPECT_EQ(differences(run(parents_exec), want_as_child), "");
}

TEST_F(OwnershipGpu, QueuedLaunchesOutliveTheResultAndTheExec) {
  constexpr int replays = 1000;
  const Graph graph = graph_that_updates(memory.device());
  const Graph other = independent_kernels(49);
  const Snapshot want = run(graph.get(), replays);
  memory.reset();
  {
    const OptimizedGraph result = optimize(graph.get(), options_for(Knowledge::named));
    EXPECT_TRUE(is_changed(result));
    replay(instantiate(result.graph()), replays);
  }
  optimize_others(other);
  EXPECT_EQ(differences(memory.snapshot(), want), "");
}

// Free memory is the whole GPU's, so another process would spoil this.
TEST_F(OwnershipGpu, KnownAnswerDestroyedResultsGiveTheirMemoryBack) {
  Capture capture;
  for (unsigned i = 0; i < 64; ++i) stir_bulky({capture.stream()}, memory.device(), i);
  const Graph graph = capture.end();
  const GraphOptions options = options_for(Knowledge::named);
  ASSERT_TRUE(is_changed(optimize_and_check(graph, options)));

  const auto free_bytes_after = [&](int rounds) {
    for (int round = 0; round < rounds; ++round) {
      const OptimizedGraph result = optimize(graph.get(), options);
      const Exec exec = instantiate(result.graph());
      replay(exec, 1);
      check(cudaStreamSynchronize(cudaStreamPerThread), "waiting for the graph");
    }
    std::size_t free_bytes = 0;
    std::size_t total_bytes = 0;
    check(cudaMemGetInfo(&free_bytes, &total_bytes), "asking for free memory");
    return free_bytes;
  };
  // The arguments of 64 results take 15 MiB, and the driver allocates 2 MiB at a time.
  const std::size_t before = free_bytes_after(8);
  EXPECT_GE(free_bytes_after(64) + (4U << 20), before);
}

std::size_t count_ends(cudaGraph_t graph) {
  const std::vector<Edge> edges = edges_of(graph);
  return std::ranges::count_if(nodes_of(graph), [&](cudaGraphNode_t node) {
    return std::ranges::count(edges, node, &Edge::from) == 0;
  });
}

TEST_F(OwnershipGpu, NoKernelJoinsTheEnds) {
  constexpr std::size_t lanes = 16;
  Capture capture(lanes);
  for (std::size_t lane = 0; lane < lanes; ++lane) {
    add_independent(capture.stream(lane), 24);
    without_ptx(capture.stream(lane), memory.device(), 1);
  }
  const OptimizedGraph result = optimize_and_check(capture.end(), options_for(Knowledge::named));
  EXPECT_TRUE(is_changed(result));
  EXPECT_EQ(count_ends(result.graph()), lanes);
}

// The grids differ and have many blocks, so blocks find their tasks through an index.
TEST_F(OwnershipGpu, StepsWhoseTablesOutgrowOneLaunchKeepTheirOrder) {
  std::vector<Word*> arrays(500);
  std::ranges::generate(arrays, [&] { return memory.device(); });
  Capture capture;
  for (unsigned level = 0; level < 3; ++level) {
    for (unsigned i = 0; i < arrays.size(); ++i) {
      const Launch launch{
          .stream = capture.stream(), .threads = 32, .size = array_words - (i * 7 % 900)};
      // Each level reads what the other end of the level before wrote.
      if (level == 1) {
        blend(launch, arrays[arrays.size() - 1 - i], memory.device());
      } else {
        stir(launch, arrays[i], i);
      }
    }
  }
  const OptimizedGraph result = optimize_and_check(capture.end(), options_for(Knowledge::named));
  EXPECT_TRUE(has_at_most(30, result));
  EXPECT_GE(nodes_of(result.graph()).size(), 9U);
}

TEST_F(OwnershipGpu, InstancesLoseNoHostMemory) {
  const OptimizedGraph result =
      optimize(independent_kernels(48).get(), options_for(Knowledge::named));
  ASSERT_TRUE(is_changed(result));
  const auto heap_bytes_after = [&](int instances) {
    for (int i = 0; i < instances; ++i) {
      const Exec exec = instantiate(result.graph());
      replay(exec, 1);
      check(cudaStreamSynchronize(cudaStreamPerThread), "waiting for the graph");
    }
    return mallinfo2().uordblks;
  };
  const std::size_t before = heap_bytes_after(500);
  EXPECT_LT(heap_bytes_after(2000), before + (2000 * std::size_t{16}));
}

TEST_F(OwnershipGpu, UserObjectsOfTheGivenGraphAndOfItsChildrenLiveAsLongAsTheResult) {
  static std::atomic<bool> is_released;
  const auto is_released_within = [](int milliseconds) {
    for (int i = 0; i < milliseconds && !is_released; ++i) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    return is_released.load();
  };
  for (const int nesting : {0, 1, 2}) {
    SCOPED_TRACE(testing::Message() << "nesting " << nesting);
    is_released = false;
    Graph graph = independent_kernels(48);
    cudaUserObject_t object = nullptr;
    check(cudaUserObjectCreate(
              &object, &is_released, [](void*) { is_released = true; }, 1,
              cudaUserObjectNoDestructorSync),
          "creating a user object");
    check(cudaGraphRetainUserObject(graph.get(), object, 1, cudaGraphUserObjectMove), "moving it");
    for (int level = 0; level < nesting; ++level) {
      graph = graph_of([&](cudaStream_t stream) { add_child(stream, graph.get()); });
    }
    {
      const OptimizedGraph result = optimize(graph.get(), options_for(Knowledge::named));
      EXPECT_TRUE(is_changed(result));
      graph.reset();
      EXPECT_FALSE(is_released_within(100));
    }
    ASSERT_TRUE(is_released_within(10'000));
  }
}

TEST_F(OwnershipGpu, OtherThreadsMayWaitForTheWholeGpu) {
  const Graph graph = independent_kernels(48);
  const Snapshot want = run(graph.get());
  const std::jthread waiter([](const std::stop_token& stop) {
    while (!stop.stop_requested()) EXPECT_EQ(cudaDeviceSynchronize(), cudaSuccess);
  });
  for (int i = 0; i < 8; ++i) {
    const OptimizedGraph result = optimize(graph.get(), options_for(Knowledge::named));
    EXPECT_TRUE(is_changed(result));
    EXPECT_TRUE(gives(want, result));
  }
}

TEST_F(OwnershipGpu, AProgramMayIgnoreSigchld) {
  const Graph graph = independent_kernels(48);
  GraphOptions options = options_for(Knowledge::named);
  options.cache_folder = "";
  const auto before = std::signal(SIGCHLD, SIG_IGN);
  EXPECT_TRUE(is_changed(optimize_and_check(graph, options)));
  std::signal(SIGCHLD, before);
}

TEST_F(OwnershipGpu, WithoutTuningNothingIsLaunchedPrintedOrSet) {
  Word* data = memory.device();
  HostWork work{memory.plain(), memory.pinned()};
  Word* unnamed = memory.unnamed();
  Capture capture;
  add_independent(capture.stream(), 48);
  add_memset(capture.stream(), data);
  blend({capture.stream()}, data, unnamed);
  without_ptx(capture.stream(), data, 1);
  add_host_function(capture.stream(), work);
  const Graph graph = capture.end();
  memory.reset();
  unsigned flags_before = 0;
  check(cudaGetDeviceFlags(&flags_before), "reading the flags");

  for (const Knowledge knowledge : all_knowledge) {
    SCOPED_TRACE(knowledge);
    testing::internal::CaptureStdout();
    testing::internal::CaptureStderr();
    std::optional<OptimizedGraph> result;
    EXPECT_NO_THROW(result = optimize(graph.get(), options_for(knowledge)));
    const std::string errors = testing::internal::GetCapturedStderr();
    EXPECT_EQ(testing::internal::GetCapturedStdout() + errors, "");
    ASSERT_TRUE(result.has_value());
    EXPECT_EQ(cudaGetLastError(), cudaSuccess);
    EXPECT_FALSE(result->account().original_us.has_value());
    EXPECT_FALSE(result->account().optimized_us.has_value());
  }

  check(cudaDeviceSynchronize(), "waiting for any launch");
  EXPECT_EQ(differences(memory.snapshot(), memory.first_contents()), "");
  EXPECT_EQ(work.calls.load(), 0);
  unsigned flags_after = 0;
  check(cudaGetDeviceFlags(&flags_after), "reading the flags");
  EXPECT_EQ(flags_after, flags_before);
}

TEST_F(OwnershipGpu, TheProgramsLastErrorIsLeftForItToRead) {
  const Graph graph = independent_kernels(48);
  ASSERT_EQ(cudaSetDevice(1 << 20), cudaErrorInvalidDevice);
  const OptimizedGraph result = optimize(graph.get(), options_for(Knowledge::vouched));
  EXPECT_EQ(cudaGetLastError(), cudaErrorInvalidDevice);
  EXPECT_TRUE(is_changed(result));
}

TEST_F(OwnershipGpu, TwoThreadsMayOptimizeAtOnce) {
  const Graph graphs[] = {independent_kernels(40), graph_that_updates(memory.device())};
  const GraphOptions options = options_for(Knowledge::named);
  const auto optimize_often = [&](const Graph& graph) {
    for (int i = 0; i < 8; ++i) EXPECT_TRUE(is_changed(optimize(graph.get(), options)));
    return optimize(graph.get(), options);
  };
  std::future<OptimizedGraph> futures[] = {
      std::async(std::launch::async, optimize_often, graphs[0]),
      std::async(std::launch::async, optimize_often, graphs[1])};
  for (const auto& future : futures) future.wait();
  for (int i = 0; i < 2; ++i) EXPECT_TRUE(gives(run(graphs[i].get()), futures[i].get()));
}

TEST_F(OwnershipGpu, ACaptureThatIsUnderWayIsNotDisturbed) {
  Word* data = memory.device();
  const Graph graph = independent_kernels(48);
  const Snapshot want = run(graph.get());
  const GraphOptions options = options_for(Knowledge::named);
  EXPECT_TRUE(is_changed(optimize(graph.get(), options)));  // It leaves something to free.

  // The strictest case: this capture fails at any allocation, or use of the legacy stream.
  const Stream stream = make_stream(cudaStreamDefault);
  check(cudaStreamBeginCapture(stream.get(), cudaStreamCaptureModeGlobal), "beginning a capture");
  stir({stream.get()}, data, 1);
  std::optional<OptimizedGraph> result;
  EXPECT_NO_THROW(result = optimize(graph.get(), options));
  EXPECT_NO_THROW(stir({stream.get()}, data, 2));
  EXPECT_EQ(nodes_of(end_capture(stream.get()).get()).size(), 2U);

  ASSERT_TRUE(result.has_value());
  EXPECT_TRUE(is_changed(*result));
  EXPECT_TRUE(gives(want, *result));
}

}  // namespace
}  // namespace fatkernel::test
