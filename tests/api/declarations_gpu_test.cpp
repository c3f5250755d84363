// Nodes without PTX, whose accesses the user declares. The tests find them by their block sizes.
#include "tests/api/graph_test.hpp"
#include "tests/api/product.hpp"

namespace fatkernel::test {
namespace {

class DeclarationsGpu : public GraphTest {
 protected:
  /// Adds a kernel that updates `data`, and returns its declaration.
  Declaration& add_declared(cudaStream_t stream, Word* data, unsigned threads = 64) {
    return declarations.emplace_back(
        Declaration{.nodes = captured_nodes(stream, [&] { without_ptx(stream, data, 1, threads); }),
                    .writes = {{data, array_bytes}}});
  }

  [[nodiscard]] GraphOptions declaring(Knowledge knowledge = Knowledge::named) const {
    GraphOptions options = options_for(knowledge);
    options.declarations = declarations;
    return options;
  }

  std::vector<Declaration> declarations;
};

TEST_F(DeclarationsGpu, DeclaredNodesLoseTheirNeedlessEdges) {
  constexpr std::size_t calls = 6;
  const Graph graph = graph_of([&](cudaStream_t stream) {
    for (std::size_t i = 0; i < calls; ++i) {
      add_independent(stream, 12);
      add_declared(stream, memory.device());
    }
  });
  EXPECT_GE(depth_of(optimize(graph.get(), options_for(Knowledge::named)).graph()), 2 * calls);
  for (const Knowledge knowledge : some_knowledge) {
    SCOPED_TRACE(knowledge);
    const OptimizedGraph result = optimize_and_check(graph, declaring(knowledge));
    EXPECT_TRUE(has_at_most(calls + 3, result));
    EXPECT_LT(depth_of(result.graph()), calls) << result.account().text;
  }
}

TEST_F(DeclarationsGpu, DeclaredNodesKeepTheirOrderForDataForAWorkspaceAndWithinOneCall) {
  Word* data = memory.device();
  const MemoryRange input{memory.device(), array_bytes};
  const MemoryRange workspace{memory.device(), array_bytes};
  Word* outs[] = {memory.device(), memory.device()};
  const Graph graph = graph_of([&](cudaStream_t stream) {
    add_independent(stream, 64);
    stir(slow(stream), data, 1);
    add_declared(stream, data, 32);
    blend({stream}, data, memory.device());

    add_declared(stream, memory.device(), 64).reads = {input};
    add_declared(stream, memory.device(), 96).writes.push_back(input);

    add_declared(stream, memory.device(), 160).workspace = {workspace};
    add_declared(stream, memory.device(), 192).workspace = {workspace};

    const auto two_kernels = [&] {
      without_ptx(stream, outs[0], 1, 224);
      without_ptx(stream, outs[1], 1, 288);
    };
    declarations.push_back({.nodes = captured_nodes(stream, two_kernels),
                            .writes = {{outs[0], array_bytes}, {outs[1], array_bytes}}});
  });
  for (const Knowledge knowledge : all_knowledge) {
    SCOPED_TRACE(knowledge);
    const OptimizedGraph result = optimize_and_check(graph, declaring(knowledge));
    SCOPED_TRACE(result.account().text);
    EXPECT_TRUE(result.account().changed || knowledge == Knowledge::none);
    for (const auto& [earlier, later] : {std::pair(64U, 96U), {160U, 192U}, {224U, 288U}}) {
      EXPECT_TRUE(precedes(result.graph(), kernel_with_threads(result.graph(), earlier),
                           kernel_with_threads(result.graph(), later)))
          << earlier << " threads before " << later;
    }
  }
}

TEST_F(DeclarationsGpu, KernelsAreFusedAcrossCublasCallsWithOrWithoutAWorkspace) {
  const Product product(memory);
  for (Word* workspace : {memory.device(Product::workspace_words), static_cast<Word*>(nullptr)}) {
    SCOPED_TRACE(workspace == nullptr ? "its own workspace" : "a given workspace");
    declarations.clear();
    Word* state = memory.device();
    const Graph graph = graph_of([&](cudaStream_t stream) {
      small_floats(slow(stream), state, product.left);
      small_floats({stream}, state, product.right);
      for (int i = 0; i < 6; ++i) {
        Word* out = memory.device();
        declarations.push_back(product.declare(stream, out, workspace));
        blend({stream}, out, i == 5 ? state : memory.device());
        add_independent(stream, 12);
      }
    });
    std::size_t declared_nodes = 0;
    for (const Declaration& declaration : declarations) declared_nodes += declaration.nodes.size();
    const OptimizedGraph result = optimize_and_check(graph, declaring());
    EXPECT_TRUE(has_at_most(declared_nodes + 12, result));
  }
}

TEST_F(DeclarationsGpu, CapturedNodesAreThoseThatTheCallAdded) {
  Word* data = memory.device();
  Capture capture;
  cudaStream_t stream = capture.stream();
  const auto first = captured_nodes(stream, [&] { stir({stream, 64}, data, 1); });
  stir({stream}, data, 2);
  EXPECT_THAT(captured_nodes(stream, [] {}), testing::IsEmpty());
  const auto second = captured_nodes(stream, [&] {
    stir({stream, 96}, data, 3);
    stir({stream, 160}, data, 4);
  });
  const Graph graph = capture.end();
  EXPECT_THAT(first, testing::ElementsAre(kernel_with_threads(graph.get(), 64)));
  EXPECT_THAT(second, testing::UnorderedElementsAre(kernel_with_threads(graph.get(), 96),
                                                    kernel_with_threads(graph.get(), 160)));
  EXPECT_THROW((void)captured_nodes(stream, [] {}), InputError) << "the capture has ended";
}

TEST_F(DeclarationsGpu, ANodeOfAnotherGraphOrOneThatIsDeclaredTwiceThrows) {
  const Graph graph = graph_of([&](cudaStream_t stream) { add_declared(stream, memory.device()); });
  const Graph other = independent_kernels(2);
  GraphOptions options = declaring();
  EXPECT_NO_THROW((void)optimize(graph.get(), options));
  EXPECT_THROW((void)optimize(other.get(), options), InputError);
  options.declarations.push_back(declarations[0]);
  EXPECT_THROW((void)optimize(graph.get(), options), InputError);
}

}  // namespace
}  // namespace fatkernel::test
