#include "tests/api/graph_test.hpp"

#include <cstdlib>

namespace fatkernel::test {

using testing::AssertionResult;

std::ostream& operator<<(std::ostream& stream, Knowledge knowledge) {
  if (knowledge == Knowledge::none) return stream << "no knowledge";
  return stream << (knowledge == Knowledge::named ? "buffers named" : "allocations vouched for");
}

AssertionResult is_changed(const OptimizedGraph& result) {
  return AssertionResult(result.account().changed) << result.account().text;
}

AssertionResult has_at_most(std::size_t nodes, const OptimizedGraph& result) {
  const std::size_t count = nodes_of(result.graph()).size();
  return AssertionResult(count <= nodes) << count << " nodes\n" << result.account().text;
}

AssertionResult mentions(const OptimizedGraph& result, const std::string& text) {
  const std::string& account = result.account().text;
  return AssertionResult(account.find(text) != std::string::npos) << account;
}

void GraphTest::SetUp() {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status != cudaSuccess || count == 0) GTEST_SKIP() << "no GPU: " << cudaGetErrorString(status);
  cudaGetLastError();  // An earlier test's failure is not this one's.
  check(cudaSetDevice(0), "opening the GPU");
}

GraphOptions GraphTest::options_for(Knowledge knowledge) const {
  GraphOptions options;
  if (knowledge == Knowledge::named) options.buffers = memory.buffers();
  options.kernels_stay_in_allocations = knowledge == Knowledge::vouched;
  if (std::getenv("FATKERNEL_CACHE_DIR") == nullptr) {
    options.cache_folder = BUILD_DIR "/tests/api/cache";
  }
  return options;
}

GraphOptions GraphTest::tuning_options() const {
  GraphOptions options = options_for(Knowledge::named);
  options.tune = true;
  options.tune_seconds = 0.3;
  return options;
}

void GraphTest::add_independent(cudaStream_t stream, unsigned count) {
  for (unsigned i = 0; i < count; ++i) stir({stream}, memory.device(), i);
}

Graph GraphTest::independent_kernels(unsigned count) {
  Capture capture;
  add_independent(capture.stream(), count);
  return capture.end();
}

Snapshot GraphTest::run(const Exec& exec, int replays) const {
  memory.reset();
  replay(exec, replays);
  return memory.snapshot();
}

Snapshot GraphTest::run(cudaGraph_t graph, int replays) const {
  return run(instantiate(graph), replays);
}

AssertionResult GraphTest::gives(const Snapshot& want, const OptimizedGraph& result,
                                 int replays) const {
  std::string trouble;
  try {
    trouble = differences(run(result.graph(), replays), want);
  } catch (const CudaError& error) {
    trouble = error.what();
  }
  if (trouble.empty()) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "wrong: " << trouble << '\n' << result.account().text;
}

AssertionResult GraphTest::is_handed_back(const Graph& graph, const GraphOptions& options,
                                          const std::string& word) {
  const OptimizedGraph result = optimize(graph.get(), options);
  const Account& account = result.account();
  return AssertionResult(!account.changed && result.graph() == graph.get() &&
                         account.reason.find(word) != std::string::npos && mentions(result, word))
         << account.text;
}

OptimizedGraph GraphTest::optimize_and_check(const Graph& graph, const GraphOptions& options) {
  const Snapshot want = run(graph.get());
  EXPECT_NE(differences(want, memory.first_contents()), "") << "the original does nothing";
  OptimizedGraph result = optimize(graph.get(), options);
  EXPECT_TRUE(gives(want, result));
  return result;
}

}  // namespace fatkernel::test
