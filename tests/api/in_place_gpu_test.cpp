// `optimize_in_place`, which edits the given graph.
#include <fstream>

#include "tests/api/graph_test.hpp"
#include "tests/support/scratch_folder.hpp"

namespace fatkernel::test {
namespace {

class InPlaceGpu : public GraphTest {
 protected:
  /// Kernels before, in and after a loop update one array, among independent ones.
  Graph graph_with_loop() {
    Word* data = memory.device();
    return graph_of([&](cudaStream_t stream) {
      stir(slow(stream), data, 1);
      add_independent(stream, 32);
      loop = add_loop(stream, [&](cudaStream_t inner, cudaGraphConditionalHandle condition) {
        stir(slow(inner), data, 2);
        add_independent(inner, 32);
        count_round(inner, condition, memory.device());
      });
      add_independent(stream, 32);
      stir({stream}, data, 3);
    });
  }

  void expect_shrunk(cudaGraph_t graph, Knowledge knowledge, std::size_t max_nodes) const {
    const std::size_t nodes_before = nodes_of(graph).size();
    const Account account = optimize_in_place(graph, options_for(knowledge));
    SCOPED_TRACE(account.text);
    EXPECT_EQ(account.nodes_before, nodes_before);
    EXPECT_EQ(account.nodes_after, nodes_of(graph).size());
    EXPECT_EQ(account.reason.empty(), account.changed);
    if (knowledge == Knowledge::none) return;
    EXPECT_TRUE(account.changed);
    EXPECT_LE(account.nodes_after, max_nodes);
  }

  Loop loop;
};

TEST_F(InPlaceGpu, ItWorksAroundALoopAndOnItsBodyInEitherOrder) {
  for (const Knowledge knowledge : all_knowledge) {
    for (const bool body_first : {false, true}) {
      SCOPED_TRACE(testing::Message() << knowledge << (body_first ? ", the body first" : ""));
      memory = {};
      const Graph graph = graph_with_loop();
      const Snapshot want = run(graph.get());
      expect_shrunk(body_first ? loop.body : graph.get(), knowledge, 6);
      EXPECT_EQ(differences(run(graph.get()), want), "");
      expect_shrunk(body_first ? graph.get() : loop.body, knowledge, 6);
      EXPECT_EQ(differences(run(graph.get()), want), "");
      EXPECT_THAT(nodes_of(graph.get(), cudaGraphNodeTypeConditional),
                  testing::ElementsAre(loop.node));
    }
  }
}

TEST_F(InPlaceGpu, NodesThatAreNotRewrittenKeepTheirHandles) {
  Word* data = memory.device();
  Word* pinned = memory.pinned();
  HostWork work{pinned, memory.pinned()};
  std::vector<cudaGraphNode_t> kept;
  const Graph graph = graph_of([&](cudaStream_t stream) {
    stir(slow(stream), data, 1);
    add_independent(stream, 32);
    kept = captured_nodes(stream, [&] {
      without_ptx(stream, data, 1);
      reverse_grid({stream}, data);
      add_copy(stream, data, pinned);
      add_host_function(stream, work);
    });
    add_independent(stream, 32);
  });
  ASSERT_EQ(kept.size(), 4U);
  const Snapshot want = run(graph.get());
  expect_shrunk(graph.get(), Knowledge::named, 8);
  EXPECT_THAT(nodes_of(graph.get()), testing::IsSupersetOf(kept));
  EXPECT_EQ(differences(run(graph.get()), want), "");
}

TEST_F(InPlaceGpu, APlanThatCannotBeSavedLeavesTheGraphAsItWas) {
  const ScratchFolder folder;
  std::ofstream(folder.path() / "file") << "This is no folder.\n";
  for (const Graph& graph : {independent_kernels(48), graph_with_loop()}) {
    const std::vector<cudaGraphNode_t> nodes = nodes_of(graph.get());
    const std::vector<Edge> edges = edges_of(graph.get());
    const Snapshot want = run(graph.get());
    GraphOptions options = options_for(Knowledge::named);
    options.save_plan = folder.path() / "file" / "plan.json";
    EXPECT_THROW(optimize_in_place(graph.get(), options), Error);
    EXPECT_THAT(nodes_of(graph.get()), testing::UnorderedElementsAreArray(nodes));
    EXPECT_THAT(edges_of(graph.get()), testing::UnorderedElementsAreArray(edges));
    EXPECT_EQ(differences(run(graph.get()), want), "");
  }
}

}  // namespace
}  // namespace fatkernel::test
