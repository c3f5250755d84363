#include <functional>

#include <fmt/core.h>

#include "harness/support/stopwatch.hpp"
#include "tests/stress/stress.hpp"
#include "tests/support/corpus.hpp"
#include "tests/support/gpu_test.hpp"
#include "tests/support/trials.hpp"
#include "tools/cli/measure_file.hpp"

namespace fatkernel::test {
namespace {

class RandomMixesGpu : public GpuTest {
 protected:
  void expect_right(unsigned count, const std::function<Mix(unsigned seed)>& draw,
                    const DeviceCode& code) {
    for (unsigned seed = 0; seed < count; ++seed) {
      const Watched watched(fmt::format("seed {}", seed));
      ASSERT_NO_THROW(verify_plans(draw(seed), code, seed));
      if (HasFailure()) return;
    }
    fmt::print("{} mixes and {} plans were right, in {:.1f} s\n", count, plans_,
               stopwatch_.seconds());
  }

  void expect_right_when_spliced(const char* name, unsigned count) {
    const LoadedFile loaded(name, device);
    DeviceCode code(loaded.program);
    const Mix pool = cli::lend_variables(loaded.file, loaded.program, code);
    expect_right(count, [&](unsigned seed) { return draw_mix_from(pool, seed); }, code);
  }

 private:
  void verify_plans(const Mix& mix, const DeviceCode& code, unsigned seed) {
    constexpr std::size_t reference_reads = 1 << 16;
    const MixMemory memory(mix, 4096);
    const Verifier verifier(memory, code, stream, reference_reads);
    for (const Plan& plan : draw_plans(mix, device, code.backend, seed)) {
      ASSERT_NO_THROW(verifier.verify(prepare(plan, memory, code))) << plan.summary;
      ++plans_;
    }
  }

  Stopwatch stopwatch_;
  std::size_t plans_ = 0;
};

TEST_F(RandomMixesGpu, AThousandOfBuiltInTasksAreRightUnderEveryStrategy) {
  expect_right(scaled(1000), draw_builtin_mix, bench::builtin_code());
}

TEST_F(RandomMixesGpu, FiveHundredOfEverySortOfKernelAreRightUnderEveryStrategy) {
  expect_right_when_spliced("fusable.yaml", scaled(500));
}

TEST_F(RandomMixesGpu, FiveHundredOfKernelsAndCopiesThatShareBuffersAreRightUnderEveryStrategy) {
  expect_right_when_spliced("chains.yaml", scaled(500));
}

}  // namespace
}  // namespace fatkernel::test
