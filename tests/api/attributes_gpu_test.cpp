// What a kernel node has beside its arguments. The tests find a kernel by its block size, which is
// not 128.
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

int priority_of(cudaGraphNode_t node) {
  cudaKernelNodeAttrValue value{};
  check(cudaGraphKernelNodeGetAttribute(node, cudaLaunchAttributePriority, &value),
        "reading a priority");
  return value.priority;
}

TEST_F(AttributesGpu, CooperativeLaunchesSurvive) {
  cudaLaunchAttribute cooperative{};
  cooperative.id = cudaLaunchAttributeCooperative;
  cooperative.val.cooperative = 1;

  Capture capture;
  add_independent(capture.stream(), 32);
  reverse_grid({capture.stream(), 64}, memory.device());
  stir_with({capture.stream(), 96}, cooperative, memory.device());
  add_independent(capture.stream(), 32);
  const Graph graph = capture.end();

  const OptimizedGraph result = optimize_and_check(graph, options_for(Knowledge::named));
  SCOPED_TRACE(result.account().text);
  EXPECT_TRUE(is_changed(result));
  EXPECT_TRUE(mentions(result, "cooperative"));
  EXPECT_TRUE(mentions(result, "reverse_grid_kernel"));
  EXPECT_NE(attribute_of(result.graph(), 64, cooperative.id).cooperative, 0);
  EXPECT_NE(attribute_of(result.graph(), 96, cooperative.id).cooperative, 0);
}

TEST_F(AttributesGpu, KernelsAreFusedOnlyWithThoseOfTheirOwnPriority) {
  const int urgent = highest_priority();
  const Graph graph = graph_of([&](cudaStream_t stream) {
    for (int i = 0; i < 48; ++i) stir_with_priority({stream}, i % 2 * urgent, memory.device());
  });
  const OptimizedGraph result = optimize_and_check(graph, options_for(Knowledge::named));
  EXPECT_TRUE(has_at_most(4, result));

  const auto run_urgent_nodes = [&](cudaGraph_t whole) {
    const Exec exec = instantiate(whole);
    for (cudaGraphNode_t node : nodes_of(whole, cudaGraphNodeTypeKernel)) {
      if (priority_of(node) == urgent) continue;
      check(cudaGraphNodeSetEnabled(exec.get(), node, 0), "disabling a node");
    }
    return run(exec);
  };
  EXPECT_EQ(differences(run_urgent_nodes(result.graph()), run_urgent_nodes(graph.get())), "")
      << result.account().text;
}

TEST_F(AttributesGpu, FusedKernelsKeepThePriorityOfTheirStream) {
  const Stream stream = make_stream(cudaStreamNonBlocking, highest_priority());
  check(cudaStreamBeginCapture(stream.get(), cudaStreamCaptureModeRelaxed), "beginning a capture");
  add_independent(stream.get(), 48);
  const Graph graph = end_capture(stream.get());
  const auto all_urgent = testing::Each(testing::ResultOf(priority_of, highest_priority()));
  ASSERT_THAT(nodes_of(graph.get()), all_urgent);
  for (const Knowledge knowledge : all_knowledge) {
    SCOPED_TRACE(knowledge);
    const OptimizedGraph result = optimize_and_check(graph, options_for(knowledge));
    EXPECT_TRUE(has_at_most(4, result));
    EXPECT_THAT(nodes_of(result.graph(), cudaGraphNodeTypeKernel), all_urgent);
  }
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

TEST_F(AttributesGpu, KernelsThatStartEarlyByThemselvesAreFusedAndKeepTheirTrueEdges) {
  if (!has_sm90()) GTEST_SKIP() << "programmatic dependent launch needs sm_90";
  const Graph graph = graph_of([&](cudaStream_t stream) {
    for (int i = 0; i < 24; ++i) {
      Word* data = memory.device();
      stir_overlapping(slow(stream), i > 0, data);
      stir_overlapping({stream, 96}, true, data);
    }
  });
  ASSERT_THAT(edges_of(graph.get()),
              testing::Each(testing::Field(&Edge::type, int{cudaGraphDependencyTypeProgrammatic})));
  optimize_and_check(graph, options_for(Knowledge::none));
  for (const Knowledge knowledge : some_knowledge) {
    SCOPED_TRACE(knowledge);
    EXPECT_TRUE(has_at_most(6, optimize_and_check(graph, options_for(knowledge))));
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
