#include <cstdlib>
#include <iostream>
#include <limits>
#include <thread>

#include "bench/mix_builder.hpp"
#include "tests/support/gpu_test.hpp"
#include "tests/support/test_kernels.hpp"
#include "tests/support/throws.hpp"
#include "tools/common/exit_code.hpp"

namespace fatkernel::test {
namespace {

class VerifierGpu : public GpuTest {
 protected:
  /// Verifies a run of `tasks` after which one element is changed by `change`.
  [[nodiscard]] auto verifying(const std::vector<TaskId>& tasks, Range element = {},
                               float (*change)(float) = nullptr) const {
    return [=, this] {
      const MixMemory memory(builder.mix);
      const Verifier verifier(memory, code(), stream);
      const Enqueue work = prepare({"", {{.tasks = tasks}}}, memory, code());
      verifier.verify([&](cudaStream_t on) {
        work(on);
        if (change == nullptr) return;
        float value = 0;
        download<float>(memory.address(element), std::span(&value, 1), on);
        value = change(value);
        check(cudaMemcpyAsync(memory.address(element), &value, sizeof value, cudaMemcpyDefault, on),
              "spoiling");
      });
    };
  }
  [[nodiscard]] auto running_alone(const DeviceCode& with,
                                   std::size_t reference_reads = 1 << 20) const {
    return [&with, reference_reads, this] {
      const MixMemory memory(builder.mix);
      const Verifier verifier(memory, with, stream, reference_reads);
    };
  }
  KernelLaunch& first_launch() { return std::get<KernelLaunch>(builder.mix.tasks[0].work); }

  bench::MixBuilder builder;
};

TEST_F(VerifierGpu, SkippedWorkFailsThoughAnEarlierRunFilledTheOutput) {
  builder.bias_add(5000);
  builder.triad(5000);
  EXPECT_NO_THROW(verifying({0, 1})());
  EXPECT_THAT(verifying({0}),
              throws<WrongResultError>(
                  "task triad[1]: triad[1].c[0] is nan (poison, so unwritten), but serial gave "));
}

TEST_F(VerifierGpu, SkippingHalfTheBlocksFailsThoughAnotherPlanJustFilledTheOutput) {
  builder.spin(100, std::chrono::nanoseconds(0));
  const MixMemory memory(builder.mix);
  const Verifier verifier(memory, code(), stream);
  const Plan plan{"", {{.tasks = {0}}}};
  const Enqueue whole = prepare(plan, memory, code());
  first_launch().grid.x = 50;
  const Enqueue half = prepare(plan, memory, code());
  EXPECT_NO_THROW(verifier.verify(whole));
  EXPECT_THAT([&] { verifier.verify(half); },
              throws<WrongResultError>("spin[0].done[50] is nan (poison, so unwritten)"));
}

TEST_F(VerifierGpu, OneWrongBitFailsAndIsNamed) {
  const Range done = builder.spin(100, std::chrono::nanoseconds(0));
  EXPECT_THAT(
      verifying({0}, {done.buffer, 41, 1}, [](float x) { return x + 0x1p-18F; }),
      throws<WrongResultError>("task spin[0]: spin[0].done[41] is 42.000004, but serial gave 42"));
}

TEST_F(VerifierGpu, AToleranceForgivesRoundingButNotNan) {
  const Range total = builder.dot(100'000);
  EXPECT_NO_THROW(verifying({0}, total, [](float x) { return x + 0.001F; })());
  EXPECT_THROW(verifying({0}, total, [](float x) { return x + 0.1F; })(), WrongResultError);
  EXPECT_THAT(verifying({0}, total, [](float) { return std::numeric_limits<float>::quiet_NaN(); }),
              throws<WrongResultError>("total[0] is nan, but serial gave"));
}

TEST_F(VerifierGpu, AChangedInputFails) {
  builder.triad(100);
  EXPECT_THAT(verifying({0}, {1, 99, 1}, [](float) { return 7.0F; }),
              throws<WrongResultError>("a stray write: triad[0].b[99] is 7, but it was "));
}

TEST_F(VerifierGpu, InPlaceInputsAreRestoredAndAreRandomInMinusOneToOne) {
  const Range y = builder.saxpy(10'000);
  EXPECT_NO_THROW(verifying({0})());
  const MixMemory memory(builder.mix);
  std::vector<float> before(y.size);
  std::vector<float> after(y.size);
  memory.reset(stream);
  download<float>(memory.address(y), before, stream);
  EXPECT_THAT(std::ranges::min(before), testing::AllOf(testing::Ge(-1), testing::Lt(-0.99)));
  EXPECT_THAT(std::ranges::max(before), testing::AllOf(testing::Lt(1), testing::Gt(0.99)));
  prepare({"", {{.tasks = {0}}}}, memory, code())(stream);
  memory.restore(stream);
  download<float>(memory.address(y), after, stream);
  EXPECT_EQ(after, before);
}

TEST_F(VerifierGpu, SerialIsCheckedAgainstTheCpuReference) {
  builder.bias_add(100);
  std::ranges::swap(first_launch().pointer_offsets[0], first_launch().pointer_offsets[1]);
  EXPECT_THAT(running_alone(code()), throws<WrongResultError>("but the CPU reference gives"));
}

TEST_F(VerifierGpu, AnyNanIsFoundWhereTheSampleDidNotLook) {
  // The second task spoils the first one's output after that has been checked.
  const Range out = builder.bias_add(100'000);
  int top_byte = 0;
  const LibraryCall spoil = [&](void* on, std::span<float* const> operands) {
    auto* bytes = reinterpret_cast<std::byte*>(operands[0]);
    check(cudaMemsetAsync(bytes, 0xff, 3, static_cast<cudaStream_t>(on)), "spoiling");
    check(cudaMemsetAsync(bytes + 3, top_byte, 1, static_cast<cudaStream_t>(on)), "spoiling");
  };
  builder.mix.tasks.push_back({"spoiler", spoil, {{{out.buffer, 777, 1}, Access::write}}});
  top_byte = 0xff;
  EXPECT_THAT(running_alone(code(), 1), throws<WrongResultError>("out[777] is nan (poison"));
  top_byte = 0x7f;  // The NaN that arithmetic gives.
  EXPECT_THAT(running_alone(code(), 1), throws<WrongResultError>("out[777] is nan, but the CPU"));
}

TEST_F(VerifierGpu, NondeterminismIsNamedAndNotBlamedOnAStrategy) {
  add_quirky_task(builder.mix, Quirk::none);
  add_quirky_task(builder.mix, Quirk::nondeterministic);
  EXPECT_THAT(running_alone(quirky_code()),
              testing::ThrowsMessage<WrongResultError>(
                  testing::ContainsRegex("task quirky.1.: .* the task is nondeterministic")));
}

class VerifierKnownAnswerGpu : public VerifierGpu {};

TEST_F(VerifierKnownAnswerGpu, AMissingEdgeThatASlowHostHidesIsFoundBehindTheGate) {
  builder.triad(builder.spin(8, std::chrono::microseconds(500)));
  const MixMemory memory(builder.mix);
  const Verifier verifier(memory, code(), stream);
  const Enqueue producer = prepare({"", {{.tasks = {0}}}}, memory, code());
  const Enqueue consumer = prepare({"", {{.tasks = {1}}}}, memory, code());
  const Stream side = make_stream();
  const Event event = make_event(cudaEventDisableTiming);
  const auto order = [&](cudaStream_t first, cudaStream_t then) {
    check(cudaEventRecord(event.get(), first), "ordering");
    check(cudaStreamWaitEvent(then, event.get()), "ordering");
  };
  int runs = 0;
  const Enqueue racy = [&](cudaStream_t on) {
    ++runs;
    order(on, side.get());
    producer(on);
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
    consumer(side.get());
    order(side.get(), on);
  };
  EXPECT_THAT([&] { verifier.verify(racy); }, throws<WrongResultError>("task triad[1]"));
  EXPECT_EQ(runs, 2) << "the free run should have passed";
}

class VerifierGpuDeathTest : public VerifierGpu {};

TEST_F(VerifierGpuDeathTest, AFaultNamesItsTask) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");  // A fault spoils the process's CUDA context.
  add_quirky_task(builder.mix, Quirk::none);
  add_quirky_task(builder.mix, Quirk::fault);
  const auto run = [&] {
    try {
      running_alone(quirky_code())();
    } catch (const std::exception& error) {
      std::cerr << error.what();
      std::_Exit(static_cast<int>(frontend::exit_code_of(error)));
    }
  };
  EXPECT_EXIT(run(), testing::ExitedWithCode(4),
              "running task quirky.1.: an illegal memory access");
}

}  // namespace
}  // namespace fatkernel::test
