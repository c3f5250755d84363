// Nodes whose code cannot be read, and which wait through memory for another branch.
#include <atomic>
#include <thread>

#include "tests/api/graph_test.hpp"

namespace fatkernel::test {
namespace {

using testing::HasSubstr;

void await_on_host(void* flag) {
  const std::atomic_ref word(*static_cast<Word*>(flag));
  while (word != raised) std::this_thread::yield();
  word = 0;
}

/// A sanitizer runs one kernel at a time, so these graphs would hang there by themselves.
class WaitingKnownAnswerGpu : public GraphTest {
 protected:
  void expect_refused_and_restored(const Graph& graph) {
    const char* const reason = "waits for work that runs beside it";
    memory.reset();
    const OptimizedGraph result = optimize(graph.get(), tuning_options());
    EXPECT_FALSE(result.account().changed);
    EXPECT_THAT(result.account().reason, HasSubstr(reason));
    EXPECT_THAT([&] { (void)compare(graph.get(), tuning_options()); },
                testing::ThrowsMessage<UnsupportedError>(HasSubstr(reason)));
    EXPECT_EQ(differences(memory.snapshot(), memory.first_contents()), "");
  }

  void expect_compared_and_restored(const Graph& graph,
                                    const std::vector<std::string>& rows = {
                                        "original", "graph", "fat", "persistent", "auto"}) {
    memory.reset();
    const Result result = compare(graph.get(), tuning_options());
    SCOPED_TRACE(result.text);
    std::vector<std::string> verified;
    for (const Result::Row& row : result.rows) {
      if (row.status == "ok") verified.push_back(row.strategy);
    }
    EXPECT_THAT(verified, testing::ElementsAreArray(rows));
    EXPECT_EQ(differences(memory.snapshot(), memory.first_contents()), "");
  }

  /// Two branches, one of which ends by waiting for the other's end.
  Graph waiting_on(std::size_t waiting_lane) {
    Word* flag = memory.device();
    Capture capture(2);
    for (const std::size_t lane : {0, 1}) {
      add_independent(capture.stream(lane), 4);
      (lane == waiting_lane ? await_flag_without_ptx : raise_flag)(capture.stream(lane), flag);
    }
    return capture.end();
  }
};

TEST_F(WaitingKnownAnswerGpu, AKernelThatWaitsForALaterOneIsFound) {
  expect_refused_and_restored(waiting_on(0));
}

TEST_F(WaitingKnownAnswerGpu, AKernelThatWaitsForAnEarlierOneIsMeasured) {
  expect_compared_and_restored(waiting_on(1));
}

TEST_F(WaitingKnownAnswerGpu, AHostFunctionIsFound) {
  Word* flag = memory.pinned();
  Capture capture(2);
  check(cudaLaunchHostFunc(capture.stream(0), await_on_host, flag), "adding a host function");
  add_independent(capture.stream(1), 4);
  raise_flag(capture.stream(1), flag);
  expect_refused_and_restored(capture.end());
}

TEST_F(WaitingKnownAnswerGpu, BranchesThatWaitForEachOtherInTurnAreReleased) {
  Capture capture(2);
  for (std::size_t turn = 0; turn < 20; ++turn) {
    Word* flag = memory.device();
    await_flag_without_ptx(capture.stream(turn % 2), flag);
    raise_flag(capture.stream(1 - (turn % 2)), flag);
  }
  expect_refused_and_restored(capture.end());
}

TEST_F(WaitingKnownAnswerGpu, AKernelThatWaitsForItsProgrammaticDependentIsFound) {
  if (!has_sm90()) GTEST_SKIP() << "This GPU has no programmatic dependent launch.";
  Word* flag = memory.device();
  Capture capture;
  await_flag_without_ptx(capture.stream(), flag);
  raise_flag_early(capture.stream(), flag);
  expect_refused_and_restored(capture.end());
}

// `persistent` runs the second branch's first kernels at once, and then takes the lock twice.
TEST_F(WaitingKnownAnswerGpu, APlanThatContendsForALockIsSkipped) {
  Word* lock = memory.device();
  Word* data = memory.device();
  Capture capture(2);
  raise_flag(capture.stream(0), lock);
  capture.wait(1, capture.record(0));
  for (const std::size_t lane : {0, 1}) {
    for (unsigned i = 0; i < 4 * lane; ++i) stir({capture.stream(lane)}, data, i);
    await_flag_without_ptx(capture.stream(lane), lock);
    raise_flag(capture.stream(lane), lock);
  }
  const Graph graph = capture.end();
  memory.reset();
  const Account tuned = optimize(graph.get(), tuning_options()).account();
  EXPECT_TRUE(tuned.original_us) << tuned.text;
  expect_compared_and_restored(graph, {"original", "graph", "fat", "auto"});
}

TEST_F(WaitingKnownAnswerGpu, UnreadKernelsThatWaitForNothingAreCompared) {
  Capture capture(12);
  for (unsigned i = 0; i < 24; ++i) without_ptx(capture.stream(i % 12), memory.device(), i);
  add_independent(capture.stream(0), 8);
  expect_compared_and_restored(capture.end());
}

}  // namespace
}  // namespace fatkernel::test
