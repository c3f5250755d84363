// Graphs that cannot be carried over, and options that cannot be used.
#include <functional>

#include "tests/api/graph_test.hpp"
#include "tests/support/scratch_folder.hpp"

namespace fatkernel::test {
namespace {

class RefusalsGpu : public GraphTest {
 protected:
  Graph graph_that_allocates() {
    Word* data = memory.device();
    Capture capture;
    add_independent(capture.stream(), 32);
    void* temporary = nullptr;
    check(cudaMallocAsync(&temporary, array_bytes, capture.stream()), "adding an allocation");
    assign({capture.stream()}, data, static_cast<Word*>(temporary));
    blend({capture.stream()}, static_cast<Word*>(temporary), data);
    check(cudaFreeAsync(temporary, capture.stream()), "adding a free");
    return capture.end();
  }

  void expect_handed_back(const Graph& graph, const std::string& word) {
    const Snapshot want = run(graph.get());
    for (const GraphOptions& options : {options_for(Knowledge::none), tuning_options()}) {
      const OptimizedGraph result = optimize(graph.get(), options);
      EXPECT_FALSE(is_changed(result));
      EXPECT_EQ(result.graph(), graph.get());
      EXPECT_THAT(result.account().reason, testing::HasSubstr(word));
      EXPECT_TRUE(mentions(result, word));
    }
    EXPECT_EQ(cudaGetLastError(), cudaSuccess);
    EXPECT_EQ(differences(run(graph.get()), want), "");
  }
};

bool has_memory_pools() {
  int supported = 0;
  check(cudaDeviceGetAttribute(&supported, cudaDevAttrMemoryPoolsSupported, 0), "asking the GPU");
  return supported != 0;
}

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

TEST_F(RefusalsGpu, AGraphThatAllocatesIsHandedBack) {
  if (!has_memory_pools()) GTEST_SKIP() << "this GPU has no allocation nodes";
  expect_handed_back(graph_that_allocates(), "allocation");
}

TEST_F(RefusalsGpu, AGraphWhoseChildAllocatesIsHandedBack) {
  if (!has_memory_pools()) GTEST_SKIP() << "this GPU has no allocation nodes";
  const Graph graph = independent_kernels(32);
  const Stream stream = make_stream(cudaStreamNonBlocking);
  void* temporary = nullptr;
  cudaGraphNodeParams child{};
  child.type = cudaGraphNodeTypeGraph;
  child.graph.ownership = cudaGraphChildGraphOwnershipMove;
  check(cudaStreamBeginCapture(stream.get(), cudaStreamCaptureModeRelaxed), "beginning a capture");
  check(cudaMallocAsync(&temporary, array_bytes, stream.get()), "adding an allocation");
  add_memset(stream.get(), static_cast<Word*>(temporary));
  check(cudaFreeAsync(temporary, stream.get()), "adding a free");
  check(cudaStreamEndCapture(stream.get(), &child.graph.graph), "ending a capture");
  cudaGraphNode_t node = nullptr;
  check(cudaGraphAddNode(&node, graph.get(), nullptr, nullptr, 0, &child), "adding the child");
  expect_handed_back(graph, "allocation");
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
  expect_handed_back(graph, "conditional");
}

TEST_F(RefusalsGpu, BadOptionsThrowAndHarmNothing) {
  const ScratchFolder folder;
  const Graph graph = independent_kernels(32);
  memory.reset();
  using Options = GraphOptions;
  const std::pair<const char*, std::function<void(Options&)>> mistakes[] = {
      {"overlapping buffers",
       [](Options& options) {
         const NamedBuffer inner{static_cast<const Word*>(options.buffers[0].data) + 8, 16,
                                 "inner"};
         options.buffers.push_back(inner);
       }},
      {"a null buffer", [](Options& options) { options.buffers[0].data = nullptr; }},
      {"a buffer longer than its allocation",
       [](Options& options) { options.buffers = {{options.buffers[0].data, 1U << 30, "long"}}; }},
      {"a tolerance without a type", [](Options& options) { options.buffers[0].rtol = 1e-3; }},
      {"tuning without buffers",
       [](Options& options) {
         options.tune = options.kernels_stay_in_allocations = true;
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
  }
  EXPECT_TRUE(is_rejected([&] { (void)compare(graph.get(), options_for(Knowledge::vouched)); }));
  EXPECT_THROW((void)optimize(nullptr, options_for(Knowledge::none)), InputError);
  EXPECT_THROW((void)compare(nullptr, options_for(Knowledge::named)), InputError);

  EXPECT_EQ(cudaGetLastError(), cudaSuccess);
  check(cudaDeviceSynchronize(), "waiting for any launch");
  EXPECT_EQ(differences(memory.snapshot(), memory.first_contents()), "");
  EXPECT_TRUE(is_changed(optimize_and_check(graph, options_for(Knowledge::named))));
}

}  // namespace
}  // namespace fatkernel::test
