// Graphs with allocation nodes. CUDA allows each of them only one instance at a time.
#include "tests/api/graph_test.hpp"

namespace fatkernel::test {
namespace {

class AllocationsGpu : public GraphTest {
 protected:
  void SetUp() override {
    GraphTest::SetUp();
    if (IsSkipped()) return;
    if (!has_memory_pools()) GTEST_SKIP() << "this GPU has no allocation nodes";
  }

  /// Has three temporaries in turn, which CUDA may give one address. Each is filled, given to
  /// `use`, and read.
  Graph graph_that_allocates(const std::function<void(cudaStream_t, Word*)>& use = {}) {
    return graph_of([&](cudaStream_t stream) {
      for (int i = 0; i < 3; ++i) {
        Word* data = memory.device();
        add_independent(stream, 24);
        add_temporary(stream, [&](Word* temporary) {
          assign({stream}, data, temporary);
          if (use) use(stream, temporary);
          blend(slow(stream), temporary, data);
        });
      }
    });
  }

  void expect_handed_back(const Graph& graph) {
    const Snapshot want = run(graph.get());
    for (const GraphOptions& options : {options_for(Knowledge::vouched), tuning_options()}) {
      EXPECT_TRUE(is_handed_back(graph, options, "allocation"));
    }
    EXPECT_EQ(cudaGetLastError(), cudaSuccess);
    EXPECT_EQ(differences(run(graph.get()), want), "");
  }
};

TEST_F(AllocationsGpu, TheResultAllocatesForItselfAndOutlivesTheGivenGraph) {
  for (const Knowledge knowledge : all_knowledge) {
    SCOPED_TRACE(knowledge);
    memory = {};
    std::vector<Declaration> declarations;
    Graph graph = graph_that_allocates([&](cudaStream_t stream, Word* temporary) {
      add_elements_memset(stream, temporary + 3, 7, sizeof(Word), 5);
      check(cudaMemset2DAsync(temporary + 512, 256, 0x17, 96, 4, stream), "adding a 2-D memset");
      check(cudaMemcpy2DAsync(temporary + 32, 256, memory.device(), 128, 64, 4,
                              cudaMemcpyDeviceToDevice, stream),
            "adding a 2-D copy");
      add_copy(stream, temporary + 16, memory.pinned(), 40);
      declarations.push_back(
          {.nodes = captured_nodes(stream, [&] { without_ptx(stream, temporary, 1); }),
           .writes = {{temporary, array_bytes}}});
      add_copy(stream, temporary, memory.device());
    });
    const Snapshot want = run(graph.get());
    GraphOptions options = options_for(knowledge);
    options.declarations = declarations;
    const OptimizedGraph result = optimize(graph.get(), options);
    SCOPED_TRACE(result.account().text);
    EXPECT_TRUE(result.account().changed || knowledge == Knowledge::none);
    EXPECT_EQ(differences(run(graph.get()), want), "");
    if (result.account().changed) {
      ASSERT_NE(result.graph(), graph.get());
      graph.reset();
    }
    const std::size_t allocations = nodes_of(result.graph(), cudaGraphNodeTypeMemAlloc).size();
    EXPECT_GT(allocations, 0U);
    EXPECT_EQ(nodes_of(result.graph(), cudaGraphNodeTypeMemFree).size(), allocations);
    EXPECT_TRUE(gives(want, result));
  }
}

TEST_F(AllocationsGpu, WithNoPromiseItIsHandedBackWithItsUserObjects) {
  EXPECT_TRUE(is_handed_back(graph_that_allocates(), options_for(Knowledge::none), "user objects"));
}

TEST_F(AllocationsGpu, SuchAGraphIsPlannedByTheModelAndNeverTimed) {
  const Graph graph = graph_that_allocates();
  const OptimizedGraph result = optimize_and_check(graph, tuning_options());
  EXPECT_TRUE(is_changed(result));
  EXPECT_FALSE(result.account().original_us.has_value());
  EXPECT_FALSE(result.account().optimized_us.has_value());
  EXPECT_THROW((void)compare(graph.get(), tuning_options()), UnsupportedError);
}

TEST_F(AllocationsGpu, AKernelThatStoresThePointerHasTheGraphHandedBack) {
  expect_handed_back(graph_that_allocates([&](cudaStream_t stream, Word* temporary) {
    store_pointer(stream, temporary, memory.device());
  }));
}

TEST_F(AllocationsGpu, AnUndeclaredUserWithoutPtxHasTheGraphHandedBack) {
  expect_handed_back(graph_that_allocates(
      [](cudaStream_t stream, Word* temporary) { without_ptx(stream, temporary, 1); }));
}

TEST_F(AllocationsGpu, AnUploadHasTheGraphHandedBack) {
  expect_handed_back(graph_that_allocates(
      [&](cudaStream_t stream, Word* temporary) { add_copy(stream, memory.pinned(), temporary); }));
}

TEST_F(AllocationsGpu, AnAllocationThatIsNotFreedHasTheGraphHandedBack) {
  // It is never launched, so there is nothing to free.
  const Graph graph = graph_of([&](cudaStream_t stream) {
    add_independent(stream, 48);
    void* kept = nullptr;
    check(cudaMallocAsync(&kept, array_bytes, stream), "adding an allocation");
    add_memset(stream, static_cast<Word*>(kept));
  });
  EXPECT_TRUE(is_handed_back(graph, options_for(Knowledge::named), "allocation"));
}

TEST_F(AllocationsGpu, AGraphWhoseChildAllocatesStaysRight) {
  const Graph graph = independent_kernels(32);
  const Stream stream = make_stream(cudaStreamNonBlocking);
  cudaGraphNodeParams child{};
  child.type = cudaGraphNodeTypeGraph;
  child.graph.ownership = cudaGraphChildGraphOwnershipMove;
  check(cudaStreamBeginCapture(stream.get(), cudaStreamCaptureModeRelaxed), "beginning a capture");
  add_temporary(stream.get(), [&](Word* temporary) {
    add_memset(stream.get(), temporary);
    blend({stream.get()}, temporary, memory.device());
  });
  check(cudaStreamEndCapture(stream.get(), &child.graph.graph), "ending a capture");
  cudaGraphNode_t node = nullptr;
  check(cudaGraphAddNode(&node, graph.get(), nullptr, nullptr, 0, &child), "adding the child");
  const OptimizedGraph result = optimize_and_check(graph, options_for(Knowledge::named));
  EXPECT_TRUE(is_changed(result) || mentions(result, "allocation")) << result.account().text;
}

TEST_F(AllocationsGpu, SuchAGraphIsNotOptimizedInPlace) {
  const Graph graph = graph_that_allocates();
  const std::vector<cudaGraphNode_t> nodes = nodes_of(graph.get());
  const std::vector<Edge> edges = edges_of(graph.get());
  const Snapshot want = run(graph.get());
  const Account account = optimize_in_place(graph.get(), options_for(Knowledge::named));
  EXPECT_FALSE(account.changed);
  EXPECT_THAT(account.reason, testing::HasSubstr("allocation"));
  EXPECT_THAT(nodes_of(graph.get()), testing::UnorderedElementsAreArray(nodes));
  EXPECT_THAT(edges_of(graph.get()), testing::UnorderedElementsAreArray(edges));
  EXPECT_EQ(differences(run(graph.get()), want), "");
}

}  // namespace
}  // namespace fatkernel::test
