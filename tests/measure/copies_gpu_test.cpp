#include <chrono>

#include <gmock/gmock.h>

#include "bench/study.hpp"
#include "tests/support/gpu_test.hpp"
#include "tests/support/throws.hpp"

namespace fatkernel::test {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

constexpr Space spaces[] = {Space::device, Space::pinned, Space::mapped, Space::pageable};

class CopiesGpu : public GpuTest {
 protected:
  Measurement run(const Plan& plan) {
    const std::vector chosen = {bench::one_plan("given", [&](const Problem&) { return plan; })};
    return bench::run_study("mix", builder.mix, chosen, code(), device, settings).at(0);
  }

  /// Tasks 0 to 2: an upload, a kernel and a download.
  Range add_round_trip(Space space, std::size_t size) {
    const Range host = builder.input("host", size, space);
    const Range out = builder.triad(builder.copy(host, builder.output("in", size)));
    return builder.copy(out, builder.output("result", size, space));
  }

  const Plan in_order{"", {{.tasks = {0}}, {.tasks = {1}}, {.tasks = {2}}}};
  bench::MixBuilder builder;
  bench::StudySettings settings{{.stopping = {.max_seconds = 0}}};
};

TEST_F(CopiesGpu, BetweenAnyTwoSpacesTheyAreRightEveryWay) {
  for (const Space from : spaces) {
    for (const Space to : spaces) {
      const std::string name = std::to_string(builder.mix.tasks.size());
      const std::size_t size = 1 + (7001 * builder.mix.tasks.size());
      const Range source = builder.input("from" + name, size + 3, from);
      const Range middle = builder.output("to" + name, size + 9, to);
      builder.copy({source.buffer, 3, size}, {middle.buffer, 1, size});
      builder.copy({middle.buffer, 1, size}, builder.output("back" + name, size));
    }
  }
  expect_right_every_way(builder.mix, 4);
}

TEST_F(CopiesGpu, AMissingCopyOrAStrayWriteIsFoundInEverySpace) {
  for (const Space space : spaces) {
    builder = {};
    add_round_trip(space, 100);
    const MixMemory memory(builder.mix);
    const Verifier verifier(memory, code(), stream);
    const Enqueue whole = prepare(in_order, memory, code());
    const Enqueue no_download = prepare({"", {{.tasks = {0}}, {.tasks = {1}}}}, memory, code());
    const Enqueue stray = [&](cudaStream_t on) {
      whole(on);
      queue_copy(memory.address({1, 0, 1}), memory.address({0, 7, 1}), sizeof(float), on);
    };
    EXPECT_THAT([&] { verifier.verify(no_download); },
                throws<WrongResultError>("task copy[2]: result[0] is nan"));
    EXPECT_THAT([&] { verifier.verify(stray); }, throws<WrongResultError>("stray write: host[7]"));
    EXPECT_NO_THROW(verifier.verify(whole));
  }
}

TEST_F(CopiesGpu, AHostBufferThatARunOverwritesIsRestored) {
  const Range host = builder.input("host", 100, Space::pageable);
  builder.copy(builder.triad(builder.copy(host, builder.output("in", 100))), host);
  const MixMemory memory(builder.mix);
  const Verifier verifier(memory, code(), stream);
  memory.restore(stream);
  prepare(in_order, memory, code())(stream);
  EXPECT_NO_THROW(verifier.check_outputs());
}

TEST_F(CopiesGpu, WorkThatBlocksTheHostIsLabelledUngatedAndCopiesAreNoLaunches) {
  add_round_trip(Space::pinned, 100);
  Plan blocking = in_order;
  blocking.steps[2].blocking = true;
  const Row row = run(blocking).row;
  EXPECT_FALSE(row.times.value().gated);
  EXPECT_EQ(row.launches, 1U);
  EXPECT_FALSE(row.floor_us) << "the model knows nothing of the link";

  const MixMemory memory(builder.mix);
  prepare(blocking, memory, code())(stream);
  EXPECT_EQ(cudaStreamQuery(stream), cudaSuccess);
}

TEST_F(CopiesGpu, AFollowUpThatFindsAFaultOrCannotRunLeavesNoTimes) {
  add_round_trip(Space::pinned, 100);
  settings.follow_up = [](const MeasurementContext& context, std::span<const bench::Subject>) {
    context.verifier.reset();
    context.verifier.check_outputs();
  };
  const Row wrong = run(in_order).row;
  EXPECT_EQ(wrong.status, Status::wrong);
  EXPECT_THAT(wrong.note, HasSubstr("in the study's own runs, task copy[0]"));
  settings.follow_up = [](const MeasurementContext&, std::span<const bench::Subject>) {
    throw UnsupportedError("why");
  };
  const Row skipped = run(in_order).row;
  EXPECT_EQ(skipped.status, Status::skipped);
  EXPECT_EQ(skipped.note, "why");
  EXPECT_FALSE(wrong.times || skipped.times);
}

TEST_F(CopiesGpu, BaselinesThatLeaveWorkOutAreWrong) {
  add_round_trip(Space::pinned, 100);
  settings.baselines_of = [](const Mix&, Plan plan) {
    plan.steps.pop_back();
    return plan;
  };
  EXPECT_EQ(run(in_order).row.status, Status::wrong);
}

using CopiesGpuKnownAnswer = CopiesGpu;

TEST_F(CopiesGpuKnownAnswer, TheTimelineAndTheBaselinesSeeAKernelOfASetLengthBetweenTwoCopies) {
  const Range host = builder.input("host", 1 << 20, Space::pinned);
  const Range in = builder.copy(host, builder.output("in", host.size));
  builder.spin(1, 500us);
  builder.copy(in, builder.output("result", host.size, Space::pinned));
  settings.baselines_of = bench::own_plan;
  for (const bool as_graph : {false, true}) {
    const Measurement measurement = run({"", in_order.steps, as_graph});
    const Timeline& steps = measurement.trace.value().timeline;
    ASSERT_EQ(steps.size(), 3U);
    EXPECT_EQ(steps[0].activity, Activity::upload);
    EXPECT_EQ(steps[2].activity, Activity::download);
    EXPECT_NEAR(steps[1].end_ns - steps[1].start_ns, 500'000, 5'000);
    // The two clocks agree: on one lane nothing overlaps, and no gap is as long as the kernel.
    EXPECT_NEAR(steps[1].start_ns, steps[0].end_ns + 100'000, 103'000);
    EXPECT_NEAR(steps[2].start_ns, steps[1].end_ns + 100'000, 103'000);
    const auto& extras = measurement.row.extras;
    EXPECT_NEAR(extras.at("kernels_us"), 505, 10);
    const auto copying_ns =
        steps[0].end_ns - steps[0].start_ns + steps[2].end_ns - steps[2].start_ns;
    EXPECT_NEAR(extras.at("copies_us") * 1000 / copying_ns, 1, 0.5);
  }
}

}  // namespace
}  // namespace fatkernel::test
