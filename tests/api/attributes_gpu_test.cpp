// What must be carried over as it is. The tests find a kernel by its block size, which is not 128.
#include "tests/api/graph_test.hpp"

namespace fatkernel::test {
namespace {

using AttributesGpu = GraphTest;

cudaKernelNodeAttrValue attribute_of(cudaGraph_t graph, unsigned threads,
                                     cudaKernelNodeAttrID attribute) {
  cudaKernelNodeAttrValue value{};
  check(cudaGraphKernelNodeGetAttribute(kernel_with_threads(graph, threads), attribute, &value),
        "reading an attribute");
  return value;
}

std::vector<Edge> edges_between(cudaGraph_t graph, unsigned from_threads, unsigned to_threads) {
  cudaGraphNode_t from = kernel_with_threads(graph, from_threads);
  cudaGraphNode_t to = kernel_with_threads(graph, to_threads);
  std::vector<Edge> edges = edges_of(graph);
  std::erase_if(edges, [&](const Edge& edge) { return edge.from != from || edge.to != to; });
  return edges;
}

TEST_F(AttributesGpu, CooperativeLaunchesAndPrioritiesSurvive) {
  cudaLaunchAttribute cooperative{};
  cooperative.id = cudaLaunchAttributeCooperative;
  cooperative.val.cooperative = 1;
  cudaLaunchAttribute urgent{};
  urgent.id = cudaLaunchAttributePriority;
  int least = 0;
  check(cudaDeviceGetStreamPriorityRange(&least, &urgent.val.priority), "asking for priorities");

  Capture capture;
  add_independent(capture.stream(), 32);
  reverse_grid({capture.stream(), 64}, memory.device());
  stir_with({capture.stream(), 96}, cooperative, memory.device());
  stir_with({capture.stream(), 160}, urgent, memory.device());
  add_independent(capture.stream(), 32);
  const Graph graph = capture.end();
  ASSERT_EQ(attribute_of(graph.get(), 160, urgent.id).priority, urgent.val.priority);

  const OptimizedGraph result = optimize_and_check(graph, options_for(Knowledge::named));
  SCOPED_TRACE(result.account().text);
  EXPECT_TRUE(is_changed(result));
  EXPECT_TRUE(mentions(result, "cooperative"));
  EXPECT_TRUE(mentions(result, "reverse_grid_kernel"));
  EXPECT_NE(attribute_of(result.graph(), 64, cooperative.id).cooperative, 0);
  EXPECT_NE(attribute_of(result.graph(), 96, cooperative.id).cooperative, 0);
  EXPECT_EQ(attribute_of(result.graph(), 160, urgent.id).priority, urgent.val.priority);
}

TEST_F(AttributesGpu, ClusterDimensionsSurvive) {
  if (!has_sm90()) GTEST_SKIP() << "clusters need sm_90";
  cudaLaunchAttribute clusters{};
  clusters.id = cudaLaunchAttributeClusterDimension;
  clusters.val.clusterDim = {4, 1, 1};

  Capture capture;
  add_independent(capture.stream(), 32);
  stir_in_clusters({capture.stream(), 96}, memory.device());
  stir_with({capture.stream(), 64}, clusters, memory.device());
  add_independent(capture.stream(), 32);

  const OptimizedGraph result = optimize_and_check(capture.end(), options_for(Knowledge::named));
  SCOPED_TRACE(result.account().text);
  EXPECT_TRUE(is_changed(result));
  EXPECT_TRUE(mentions(result, "cluster"));
  EXPECT_EQ(attribute_of(result.graph(), 96, clusters.id).clusterDim.x, 2U);
  EXPECT_EQ(attribute_of(result.graph(), 64, clusters.id).clusterDim.x, 4U);
}

TEST_F(AttributesGpu, TheUsersProgrammaticEdgeStaysProgrammatic) {
  if (!has_sm90()) GTEST_SKIP() << "programmatic dependent launch needs sm_90";
  Word* data = memory.device();
  Capture capture;
  add_independent(capture.stream(), 32);
  stir_overlapping({capture.stream(), 64, array_words, 2000}, false, data);
  stir_overlapping({capture.stream(), 96}, true, data);
  stir({capture.stream()}, data, 1);
  add_independent(capture.stream(), 32);
  const Graph graph = capture.end();
  const std::vector<Edge> before = edges_between(graph.get(), 64, 96);
  ASSERT_EQ(before.size(), 1U);
  ASSERT_EQ(before[0].type, cudaGraphDependencyTypeProgrammatic);

  for (const Knowledge knowledge : all_knowledge) {
    SCOPED_TRACE(knowledge);
    const OptimizedGraph result = optimize_and_check(graph, options_for(knowledge));
    SCOPED_TRACE(result.account().text);
    if (knowledge != Knowledge::none) {
      EXPECT_TRUE(is_changed(result));
    }
    const std::vector<Edge> after = edges_between(result.graph(), 64, 96);
    ASSERT_EQ(after.size(), 1U);
    EXPECT_EQ(after[0].type, before[0].type);
    EXPECT_EQ(after[0].from_port, before[0].from_port);
  }
}

TEST_F(AttributesGpu, AnEventNodeStillMarksTheEndOfWhatCameBefore) {
  const Event event = make_event();
  Word* pinned = memory.pinned();
  Capture capture;
  stir(slow(capture.stream()), pinned, 1);
  add_independent(capture.stream(), 32);
  check(cudaEventRecordWithFlags(event.get(), capture.stream(), cudaEventRecordExternal),
        "adding an event");
  add_independent(capture.stream(), 32);
  const Graph graph = capture.end();

  const OptimizedGraph result = optimize_and_check(graph, options_for(Knowledge::named));
  SCOPED_TRACE(result.account().text);
  EXPECT_TRUE(is_changed(result));
  ASSERT_EQ(nodes_of(result.graph(), cudaGraphNodeTypeEventRecord).size(), 1U);

  const Exec exec = instantiate(result.graph());
  const Word want = mixed(pinned[0] + 1);
  replay(exec, 1);
  check(cudaEventSynchronize(event.get()), "waiting for the event");
  EXPECT_EQ(pinned[0], want);
  check(cudaStreamSynchronize(cudaStreamPerThread), "waiting for the rest");
}

TEST_F(AttributesGpu, VariablesThatAreSetAfterwardsAreSeen) {
  Capture capture;
  for (const Variable variable : {Variable::device, Variable::constant}) {
    add_independent(capture.stream(), 24);
    use_variable({capture.stream()}, variable, memory.device());
  }
  const Graph graph = capture.end();
  Word* old_value = memory.device();
  add_memset(cudaStreamPerThread, old_value);
  for (const Variable variable : {Variable::device, Variable::constant}) {
    copy_to(variable, old_value, cudaStreamPerThread);
  }
  check(cudaStreamSynchronize(cudaStreamPerThread), "setting the variables");

  const OptimizedGraph result = optimize(graph.get(), options_for(Knowledge::named));
  EXPECT_TRUE(is_changed(result));
  EXPECT_TRUE(mentions(result, "__device__ or __constant__"));
  EXPECT_TRUE(mentions(result, "device_variable_kernel"));
  EXPECT_TRUE(mentions(result, "constant_variable_kernel"));

  // From here on, each run begins by giving them other values.
  memory.variable(Variable::device);
  memory.variable(Variable::constant);
  EXPECT_TRUE(gives(run(graph.get()), result));
}

TEST_F(AttributesGpu, TheAccountNamesAKernelThatFollowsALoadedPointer) {
  Word* const* table = memory.table({memory.device(), memory.device()});
  Capture capture;
  add_independent(capture.stream(), 32);
  chase({capture.stream()}, table, 0, 1);
  const OptimizedGraph result = optimize_and_check(capture.end(), options_for(Knowledge::named));
  EXPECT_TRUE(mentions(result, "loads from memory"));
  EXPECT_TRUE(mentions(result, "test::chase_kernel"));
}

}  // namespace
}  // namespace fatkernel::test
