// Graphs and kernels of unusual shapes.
#include <algorithm>
#include <cstddef>

#include <cuda.h>

#include "tests/api/graph_test.hpp"

namespace fatkernel::test {
namespace {

using ShapesGpu = GraphTest;
using Nodes = std::vector<cudaGraphNode_t>;

/// A node takes its arguments one by one, or packed in one buffer.
cudaGraphNode_t add_stir_node(const Graph& graph, const Nodes& after, StirArguments arguments,
                              bool packed) {
  void* pointers[] = {static_cast<void*>(&arguments.data), &arguments.size, &arguments.delay,
                      &arguments.salt};
  std::size_t bytes = offsetof(StirArguments, salt) + sizeof(Word);
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  void* extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &arguments, CU_LAUNCH_PARAM_BUFFER_SIZE, &bytes,
                   CU_LAUNCH_PARAM_END};
  cudaKernelNodeParams parameters{};
  parameters.func = stir_function();
  parameters.gridDim = dim3(array_words / 128);
  parameters.blockDim = dim3(128);
  parameters.kernelParams = packed ? nullptr : pointers;
  parameters.extra = packed ? extra : nullptr;
  cudaGraphNode_t node = nullptr;
  check(cudaGraphAddKernelNode(&node, graph.get(), after.data(), after.size(), &parameters),
        "adding a kernel node");
  return node;
}

/// Whether the node is more than an empty node, or a child graph of such nodes.
bool holds_work(cudaGraphNode_t node) {
  cudaGraphNodeType type{};
  check(cudaGraphNodeGetType(node, &type), "asking for a node's type");
  if (type != cudaGraphNodeTypeGraph) return type != cudaGraphNodeTypeEmpty;
  cudaGraph_t child = nullptr;
  check(cudaGraphChildGraphNodeGetGraph(node, &child), "asking for a child graph");
  return std::ranges::any_of(nodes_of(child), holds_work);
}

TEST_F(ShapesGpu, NestedChildGraphsAreInlinedAndKeepTheirOrder) {
  Word* data = memory.device();
  Capture forked(2);
  stir(slow(forked.stream(0)), data, 1);
  add_independent(forked.stream(1), 16);
  const Graph inner = forked.end();
  const Graph middle = graph_of([&](cudaStream_t stream) {
    add_child(stream, inner.get());
    add_child(stream, make_graph().get());
    stir({stream}, data, 2);
    add_independent(stream, 16);
  });
  const Graph graph = graph_of([&](cudaStream_t stream) {
    stir(slow(stream), data, 3);
    add_child(stream, middle.get());
    add_child(stream, inner.get());
    add_independent(stream, 16);
  });
  optimize_and_check(graph, options_for(Knowledge::none));
  for (const Knowledge knowledge : some_knowledge) {
    SCOPED_TRACE(knowledge);
    const OptimizedGraph result = optimize_and_check(graph, options_for(knowledge));
    EXPECT_TRUE(has_at_most(9, result));
    EXPECT_THAT(nodes_of(result.graph(), cudaGraphNodeTypeGraph),
                testing::ElementsAre(testing::Not(testing::Truly(holds_work))));
  }
}

TEST_F(ShapesGpu, NodesAddedByHandAndOutOfOrderKeepTheirOrder) {
  const Graph graph = make_graph();
  cudaGraphNode_t barrier = nullptr;
  check(cudaGraphAddEmptyNode(&barrier, graph.get(), nullptr, 0), "adding an empty node");
  for (unsigned i = 0; i < 32; ++i) {
    Word* data = memory.device();
    add_stir_node(graph, {barrier}, {.data = data, .salt = 1}, false);
    cudaGraphNode_t earlier =
        add_stir_node(graph, {}, {.data = data, .delay = 10 * i, .salt = 2}, false);
    check(cudaGraphAddDependencies(graph.get(), &earlier, &barrier, nullptr, 1), "adding an edge");
  }
  for (const Knowledge knowledge : all_knowledge) {
    SCOPED_TRACE(knowledge);
    const OptimizedGraph result = optimize_and_check(graph, options_for(knowledge));
    EXPECT_TRUE(has_at_most(8, result));
    EXPECT_THAT(nodes_of(result.graph(), cudaGraphNodeTypeEmpty), testing::IsEmpty());
  }
}

TEST_F(ShapesGpu, ArgumentsMayBePackedInOneBuffer) {
  const Graph graph = make_graph();
  Nodes last;
  for (unsigned i = 0; i < 64; ++i) {
    last = {add_stir_node(graph, last, {.data = memory.device(), .salt = i}, true)};
  }
  EXPECT_TRUE(has_at_most(4, optimize_and_check(graph, options_for(Knowledge::named))));
}

TEST_F(ShapesGpu, AnEmptyGraphStaysEmpty) {
  const Graph graph = make_graph();
  const OptimizedGraph result = optimize(graph.get(), options_for(Knowledge::none));
  EXPECT_FALSE(is_changed(result));
  EXPECT_NE(result.account().reason, "");
  EXPECT_EQ(result.account().nodes_before, 0U);
  EXPECT_TRUE(has_at_most(0, result));
  EXPECT_TRUE(gives({}, result));
}

TEST_F(ShapesGpu, KernelsMayHaveNoArguments) {
  memory.variable(Variable::device);
  Capture capture;
  for (int i = 0; i < 2; ++i) {
    idle(capture.stream());
    add_independent(capture.stream(), 24);
    idle(capture.stream());
    tick(capture.stream());
  }
  const Graph graph = capture.end();
  optimize_and_check(graph, options_for(Knowledge::none));
  EXPECT_TRUE(is_changed(optimize_and_check(graph, options_for(Knowledge::named))));
}

TEST_F(ShapesGpu, AKernelMayHaveOptedInToMuchSharedMemory) {
  const Word* in = memory.device();
  Capture capture;
  for (int i = 0; i < 16; ++i) {
    add_independent(capture.stream(), 2);
    reverse_tiles({capture.stream()}, in, memory.device(), 60 * 1024);
  }
  const Graph graph = capture.end();
  optimize_and_check(graph, options_for(Knowledge::none));
  EXPECT_TRUE(is_changed(optimize_and_check(graph, options_for(Knowledge::named))));
}

TEST_F(ShapesGpu, ALaterLaunchMayHaveLoweredTheLimitOnSharedMemory) {
  const Word* in = memory.device();
  const Graph graph = graph_of([&](cudaStream_t stream) {
    add_independent(stream, 32);
    for (const unsigned kib : {90, 60}) reverse_tiles({stream}, in, memory.device(), kib * 1024);
  });
  GraphOptions options = options_for(Knowledge::named);
  options.search_binaries = false;
  options.tune_seconds = 0.05;
  const Result result = compare(graph.get(), options);
  for (const char* strategy : {"serial", "graph", "auto"}) {
    const auto row = std::ranges::find(result.rows, strategy, &Result::Row::strategy);
    ASSERT_NE(row, result.rows.end());
    EXPECT_EQ(row->status, "ok") << result.text;
  }
}

TEST_F(ShapesGpu, KernelsThatFillTheGpuAreLeftAlone) {
  constexpr unsigned words = 1U << 22;
  Word* data = memory.device(words);
  Capture capture;
  for (unsigned i = 0; i < 4; ++i) stir({capture.stream(), 256, words}, data, i);
  const OptimizedGraph result = optimize_and_check(capture.end(), options_for(Knowledge::named));
  EXPECT_FALSE(is_changed(result));
  EXPECT_NE(result.account().reason, "");
  EXPECT_EQ(nodes_of(result.graph()).size(), 4U) << result.account().text;
}

TEST_F(ShapesGpu, AResultCanBeOptimizedAgain) {
  Word* data = memory.device();
  Capture capture;
  for (unsigned i = 0; i < 32; ++i) stir({capture.stream(), 128, array_words, 100}, data, i);
  const Graph graph = capture.end();
  const GraphOptions options = options_for(Knowledge::named);
  const OptimizedGraph once = optimize(graph.get(), options);
  EXPECT_TRUE(gives(run(graph.get()), optimize(once.graph(), options))) << once.account().text;
}

}  // namespace
}  // namespace fatkernel::test
