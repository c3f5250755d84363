#include <vector>

#include <gmock/gmock.h>

#include <fatkernel/persistent_kernel.cuh>

#include "tests/support/device_array.hpp"
#include "tests/support/gpu_test.hpp"

namespace fatkernel::test {
namespace {

using testing::Each;

/// to[i] = from[size - 1 - i] + 1, so that a block needs what a distant one wrote.
struct Advance {
  const unsigned* from;
  unsigned* to;
  unsigned size;

  __device__ void operator()(const Context& c) const {
    const unsigned threads = c.block_dim.x * c.block_dim.y;
    const unsigned i =
        (c.block_idx.x * threads) + (c.thread_idx.y * c.block_dim.x) + c.thread_idx.x;
    if (i < size) to[i] = from[size - 1 - i] + 1;
  }
};

/// The same through shared memory, by the first 40 threads of each block.
struct AdvanceWithFewThreads {
  static constexpr bool returns_before_barrier = true;
  static constexpr unsigned stayers = 40;
  struct Shared {
    unsigned values[stayers];
  };
  const unsigned* from;
  unsigned* to;
  unsigned size;

  __device__ void operator()(const Context& c, Shared& shared) const {
    if (c.thread_idx.x >= stayers) return;
    const unsigned i = (c.block_idx.x * stayers) + c.thread_idx.x;
    shared.values[c.thread_idx.x] = from[size - 1 - i];
    __syncthreads();
    to[i] = shared.values[stayers - 1 - c.thread_idx.x] + 1;
  }
};

class PersistentKernelGpu : public GpuTest {
 protected:
  template <class Kernel>
  void replay(const Kernel& kernel, int times) {
    cudaGraph_t captured = nullptr;
    check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal), "starting");
    kernel.launch(stream);
    check(cudaStreamEndCapture(stream, &captured), "ending");
    const Graph graph(captured);
    cudaGraphExec_t instance = nullptr;
    check(cudaGraphInstantiate(&instance, captured), "instantiating");
    const GraphExec owner(instance);
    for (int i = 0; i < times; ++i) check(cudaGraphLaunch(instance, stream), "replaying");
    check(cudaStreamSynchronize(stream), "waiting");
  }

  /// An even number of links between two buffers: any stale or early read leaves a count short.
  void expect_chain_right(unsigned links, unsigned blocks, dim3 block, dim3 odd_block,
                          int replays) {
    const unsigned size = blocks * block.x * block.y;
    const Array<unsigned> a(size);
    const Array<unsigned> b(size);
    TaskQueue<Advance> tasks;
    std::vector<std::size_t> after;
    for (unsigned link = 0; link < links; link += 2) {
      after = {tasks.add(Advance{a.data(), b.data(), size}, blocks, block, after)};
      after = {
          tasks.add(Advance{b.data(), a.data(), size}, (size / odd_block.x) + 1, odd_block, after)};
    }
    replay(PersistentKernel(tasks), replays);
    EXPECT_THAT(a.read(stream), Each(links * replays));
  }
};

TEST_F(PersistentKernelGpu, KeepsTheOrderWithBlocksOfOneSizeOrOfSeveral) {
  expect_chain_right(6, 40, {16, 8}, 128, 3);
  expect_chain_right(6, 40, {7, 5}, 200, 3);
}

TEST_F(PersistentKernelGpu, ThreadsMayReturnBeforeABarrierIfTheBodySaysSo) {
  constexpr unsigned size = 50 * AdvanceWithFewThreads::stayers;
  const Array<unsigned> a(size);
  const Array<unsigned> b(size);
  TaskQueue<Advance, AdvanceWithFewThreads> tasks;
  const auto first = tasks.add(AdvanceWithFewThreads{a.data(), b.data(), size}, 50, 96);
  tasks.add(Advance{b.data(), a.data(), size}, (size / 96) + 1, 96, {first});
  replay(PersistentKernel(tasks), 5);
  EXPECT_THAT(a.read(stream), Each(10));
}

TEST_F(PersistentKernelGpu, ATaskMayWaitForMoreTasksThanItHasThreadsOrThroughAnEmptyOne) {
  constexpr unsigned size = 100;
  const Array<unsigned> a(size);
  const Array<unsigned> b(size);
  TaskQueue<Advance> tasks;
  std::vector<std::size_t> all;
  all.reserve(size);
  for (unsigned i = 0; i < size; ++i)
    all.push_back(tasks.add(Advance{a.data() + i, b.data() + i, 1}, 1, 32));
  const auto empty = tasks.add(Advance{}, 0, 32, all);
  tasks.add(Advance{b.data(), a.data(), size}, 4, 32, {empty});
  replay(PersistentKernel(tasks), 4);
  EXPECT_THAT(a.read(stream), Each(8));
  EXPECT_NO_THROW(PersistentKernel(TaskQueue<Advance>()).launch(stream));
}

class PersistentKernelStressGpu : public PersistentKernelGpu {};

TEST_F(PersistentKernelStressGpu, AChainOfAHundredTimesMoreBlocksThanFitReplaysAThousandTimes) {
  const auto fit = static_cast<unsigned>(device.sm_count * (device.threads_per_sm / 256));
  expect_chain_right(50, 2 * fit, 256, 256, 1000);
  expect_chain_right(50, 2 * fit, 256, 224, 1000);
}

TEST_F(PersistentKernelStressGpu,
       ABufferThatIsReadOverwrittenAndReadAgainIsNeverStaleInTenThousandRuns) {
  expect_chain_right(4, 64, 256, 256, 10000);
}

}  // namespace
}  // namespace fatkernel::test
