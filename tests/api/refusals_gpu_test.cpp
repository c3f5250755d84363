// Graphs that cannot be carried over, and options that cannot be used.
#include <functional>

#include "tests/api/graph_test.hpp"
#include "tests/support/scratch_folder.hpp"

namespace fatkernel::test {
namespace {

using RefusalsGpu = GraphTest;

/// Whether it throws an InputError with a message, and not for a failed CUDA call.
testing::AssertionResult is_rejected(const std::function<void()>& call) {
  try {
    call();
  } catch (const CudaError& error) {
    return testing::AssertionFailure() << "a CUDA call failed: " << error.what();
  } catch (const InputError& error) {
    return testing::AssertionResult(*error.what() != '\0') << "the message is empty";
  }
  return testing::AssertionFailure() << "nothing was thrown";
}

TEST_F(RefusalsGpu, AGraphWithAConditionalNodeIsHandedBack) {
  const Graph graph = independent_kernels(32);
  cudaGraphNodeParams condition{};
  condition.type = cudaGraphNodeTypeConditional;
  condition.conditional.type = cudaGraphCondTypeIf;
  condition.conditional.size = 1;
  check(cudaGraphConditionalHandleCreate(&condition.conditional.handle, graph.get(), 1,
                                         cudaGraphCondAssignDefault),
        "creating a condition");
  cudaGraphNode_t node = nullptr;
  check(cudaGraphAddNode(&node, graph.get(), nullptr, nullptr, 0, &condition),
        "adding a condition");
  const cudaMemsetParams fill{memory.device(), 0, 7, sizeof(Word), array_words, 1};
  check(cudaGraphAddMemsetNode(&node, condition.conditional.phGraph_out[0], nullptr, 0, &fill),
        "adding a body");
  const Snapshot want = run(graph.get());
  for (const GraphOptions& options : {options_for(Knowledge::none), tuning_options()}) {
    EXPECT_TRUE(is_handed_back(graph, options, "conditional"));
    EXPECT_TRUE(is_handed_back(graph, options, "optimize_in_place"));
  }
  EXPECT_THROW((void)compare(graph.get(), tuning_options()), UnsupportedError);
  EXPECT_EQ(cudaGetLastError(), cudaSuccess);
  EXPECT_EQ(differences(run(graph.get()), want), "");
}

TEST_F(RefusalsGpu, BadOptionsThrowAndHarmNothing) {
  const ScratchFolder folder;
  const Word* places = memory.permutation();
  const Graph graph = graph_of([&](cudaStream_t stream) {
    add_independent(stream, 32);
    scatter({stream}, places, memory.device());  // Only the last buffer tells what it writes.
  });
  const std::vector<cudaGraphNode_t> nodes = nodes_of(graph.get());
  const std::vector<Edge> edges = edges_of(graph.get());
  memory.reset();
  using Options = GraphOptions;
  const std::pair<const char*, std::function<void(Options&)>> mistakes[] = {
      {"buffers that overlap in part",
       [](Options& options) {
         const auto* data = static_cast<const Word*>(options.buffers[0].data);
         options.buffers.push_back({data + 8, 64, "lower"});
         options.buffers.push_back({data + 16, 64, "upper"});
       }},
      {"a null buffer", [](Options& options) { options.buffers[0].data = nullptr; }},
      {"a buffer longer than its allocation",
       [](Options& options) { options.buffers = {{options.buffers[0].data, 1U << 30, "long"}}; }},
      {"a tolerance without a type", [](Options& options) { options.buffers[0].rtol = 1e-3; }},
      {"tuning without buffers",
       [](Options& options) {
         options.tune = true;
         options.buffers.clear();
       }},
      {"tuning without a buffer that is written",
       [](Options& options) {
         options.tune = true;
         options.buffers.pop_back();
       }},
      {"a missing PTX file", [&](Options& options) { options.ptx_files = {folder.path() / "no"}; }},
      {"a text that is not PTX", [](Options& options) { options.ptx_texts = {"int main() {"}; }},
      {"a missing plan", [&](Options& options) { options.load_plan = folder.path() / "no"; }}};

  for (const auto& [name, make_mistake] : mistakes) {
    GraphOptions options = options_for(Knowledge::named);
    make_mistake(options);
    EXPECT_TRUE(is_rejected([&] { (void)optimize(graph.get(), options); })) << name;
    EXPECT_TRUE(is_rejected([&] { optimize_in_place(graph.get(), options); })) << name;
    EXPECT_THAT(nodes_of(graph.get()), testing::UnorderedElementsAreArray(nodes)) << name;
    EXPECT_THAT(edges_of(graph.get()), testing::UnorderedElementsAreArray(edges)) << name;
  }
  EXPECT_TRUE(is_rejected([&] { (void)compare(graph.get(), options_for(Knowledge::none)); }));
  EXPECT_THROW((void)optimize(nullptr, options_for(Knowledge::none)), InputError);
  EXPECT_THROW(optimize_in_place(nullptr, options_for(Knowledge::none)), InputError);
  EXPECT_THROW((void)compare(nullptr, options_for(Knowledge::named)), InputError);

  EXPECT_EQ(cudaGetLastError(), cudaSuccess);
  check(cudaDeviceSynchronize(), "waiting for any launch");
  EXPECT_EQ(differences(memory.snapshot(), memory.first_contents()), "");
  EXPECT_TRUE(is_changed(optimize_and_check(graph, options_for(Knowledge::named))));
}

}  // namespace
}  // namespace fatkernel::test
