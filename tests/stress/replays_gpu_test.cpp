#include <algorithm>

#include <fmt/core.h>

#include "harness/runtime/executor.hpp"
#include "harness/support/stopwatch.hpp"
#include "tests/stress/stress.hpp"
#include "tests/support/corpus.hpp"
#include "tests/support/gpu_test.hpp"
#include "tests/support/trials.hpp"

namespace fatkernel::test {
namespace {

class ReplaysGpu : public GpuTest {
 protected:
  void expect_every_replay_counted(const Mix& ring, const DeviceCode& code) const {
    constexpr unsigned batch = 1000;
    const MixMemory memory(ring);
    std::vector<float> sums(ring.buffers[0].size);
    for (const Plan& plan : ring_plans(ring, device, code.backend)) {
      const Stopwatch stopwatch;
      const ReadyPlan work = prepare(plan, memory, code);
      memory.reset(stream);
      const unsigned replays = batch * scaled(1000);
      for (unsigned done = batch; done <= replays; done += batch) {
        const Watched watched(fmt::format("{}, by replay {}", plan.summary, done));
        for (unsigned i = 0; i < batch; ++i) work(stream);
        download<float>(memory.address({0, 0, sums.size()}), sums, stream);
        const float want = ring_gain_per_run * static_cast<float>(done);
        // A matcher would take longer than the replays.
        ASSERT_EQ(std::ranges::count(sums, want), std::ssize(sums)) << "sums equal to " << want;
      }
      fmt::print("{}: {} replays were right, in {:.1f} s\n", plan.summary, replays,
                 stopwatch.seconds());
    }
  }
};

TEST_F(ReplaysGpu, AMillionOfABuiltInChainAllCount) {
  expect_every_replay_counted(builtin_ring(), bench::builtin_code());
}

TEST_F(ReplaysGpu, AMillionOfASplicedChainAllCount) {
  const LoadedFile loaded(ring_file, device);
  expect_every_replay_counted(loaded.file.mix, DeviceCode(loaded.program));
}

}  // namespace
}  // namespace fatkernel::test
