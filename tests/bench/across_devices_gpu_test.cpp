#include <gmock/gmock.h>

#include "bench/across_devices.hpp"
#include "bench/mix_builder.hpp"
#include "tests/support/gpu_test.hpp"

namespace fatkernel::test {
namespace {

using namespace bench;

using testing::HasSubstr;

void queue_all(std::span<const DeviceWork> devices) {
  for (const DeviceWork& work : devices) {
    select_device(work.device);
    for (const Enqueue& part : work.parts) part(work.stream);
  }
}

void run_all(std::span<const DeviceWork> devices) {
  queue_all(devices);
  for (const DeviceWork& work : devices) check(cudaStreamSynchronize(work.stream), "waiting");
}

class AcrossDevicesGpu : public GpuTest {
 protected:
  std::vector<Measurement> run(const std::vector<Driver>& drivers) {
    return compare_drivers("mix", builder.mix, drivers, bench::builtin_code,
                           {.repetitions = 2, .stopping = {.max_seconds = 0}});
  }

  bench::MixBuilder builder;
};
using AcrossDevicesGpuKnownAnswer = AcrossDevicesGpu;

TEST_F(AcrossDevicesGpu, ADeviceListedTwiceIsLabelledAndASkippedShareIsWrong) {
  const Range bias = builder.input("bias", 1000);  // Each share needs its own copy.
  for (int i = 0; i < 3; ++i) builder.triad(builder.bias_add(builder.saxpy(1000), bias));
  const auto lazy = [](std::span<const DeviceWork> devices) { run_all(devices.first(1)); };
  const std::vector<Measurement> found =
      run({{"once", {0}, run_all}, {"lazy", {0, 0}, lazy}, {"often", {0, 0, 0, 0}, run_all}});
  EXPECT_EQ(found.at(0).row.note, "");
  EXPECT_EQ(found[0].repetitions.size(), 2U);
  EXPECT_EQ(found[0].row.launches, 9U);
  EXPECT_EQ(found.at(1).row.status, Status::wrong);
  EXPECT_FALSE(found[1].row.times);
  const Row& often = found.at(2).row;
  EXPECT_THAT(often.note, HasSubstr("listed more than once"));
  EXPECT_EQ(often.plan, "1 + 1 + 1 parts");
  EXPECT_EQ(often.extras.at("distinct_devices"), 1);
  EXPECT_FALSE(often.times.value().gated);
}

TEST_F(AcrossDevicesGpuKnownAnswer, ADriverMustWaitAndTheLongestShareSetsTheTime) {
  builder.spin(1, std::chrono::milliseconds(1));
  builder.spin(1, std::chrono::milliseconds(20));
  const auto in_turn = [](std::span<const DeviceWork> devices) {
    for (const DeviceWork& work : devices) run_all({&work, 1});
  };
  const std::vector<Measurement> found = run(
      {{"hasty", {0, 0}, queue_all}, {"patient", {0, 0}, run_all}, {"in_turn", {0, 0}, in_turn}});
  EXPECT_NEAR(found.at(2).row.times.value().gpu_us.median, 21'200, 300);
  EXPECT_THAT(found.at(0).row.note, HasSubstr("GPU 0 was still at work"));
  const Times times = found.at(1).row.times.value();
  EXPECT_NEAR(times.gpu_us.median, 20'200, 300);
  EXPECT_GT(times.wall_us, times.gpu_us.median);
  EXPECT_LT(times.submit_us, 10'000);
}

}  // namespace
}  // namespace fatkernel::test
