#include <cstdlib>

#include "harness/runtime/driver.hpp"
#include "harness/runtime/green_contexts.hpp"
#include "tests/support/gpu_test.hpp"

namespace fatkernel::test {
namespace {

unsigned long long id_of(const GreenContext& context) {
  const Stream stream = context.make_stream();
  CUgreenCtx handle = nullptr;
  FATKERNEL_DRIVER_CALL(cuStreamGetGreenCtx, stream.get(), &handle);
  unsigned long long id = 0;
  FATKERNEL_DRIVER_CALL(cuGreenCtxGetId, handle, &id);
  return id;
}

bool does_work(const GreenContext& context) {
  const Stream stream = context.make_stream();
  const DeviceMemory memory = allocate(1);
  check(cudaMemsetAsync(memory.get(), 7, 1, stream.get()), "filling a byte");
  char byte = 0;
  download<char>(reinterpret_cast<const char*>(memory.get()), {&byte, 1}, stream.get());
  return byte == 7;
}

class GreenContextsGpu : public GpuTest {
 protected:
  void SetUp() override {
    GpuTest::SetUp();
    if (!IsSkipped() && device.sm_groups < 2) GTEST_SKIP() << "this GPU cannot be split";
  }

  [[nodiscard]] std::vector<GreenContext> split_after(std::size_t groups) const {
    const std::size_t sms = groups * device.sms_per_group;
    return GreenContext::split(std::vector{sms, device.sm_count - sms});
  }
};

TEST_F(GreenContextsGpu, PlansThatAskForTheSameSmsShareOne) {
  const unsigned long long first = id_of(split_after(1).front());
  const std::vector<GreenContext> again = split_after(1);
  EXPECT_EQ(id_of(again.front()), first);
  EXPECT_EQ(id_of(split_after(1).front()), first);
  EXPECT_NE(id_of(split_after(2).front()), first);
}

TEST_F(GreenContextsGpu, EverySplitGetsItsOwnSizes) {
  for (std::size_t groups = 1; groups < device.sm_groups; ++groups) {
    const std::vector<GreenContext> parts = split_after(groups);
    EXPECT_EQ(parts[0].granted_sms(), groups * device.sms_per_group);
    EXPECT_EQ(parts[1].granted_sms(), device.sm_count - parts[0].granted_sms());
    EXPECT_TRUE(does_work(parts[0]) && does_work(parts[1])) << groups;
  }
}

class GreenContextsGpuDeathTest : public GreenContextsGpu {};

TEST_F(GreenContextsGpuDeathTest, AfterAScopeTheDeviceCanBeResetAndSplitAgain) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");  // A reset would spoil the other tests.
  const auto run = [&] {
    for (int round = 0; round < 2; ++round) {
      if (const GreenContext::Scope scope; !does_work(split_after(1).front())) std::_Exit(1);
      check(cudaDeviceReset(), "resetting the device");
      check(cudaSetDevice(0), "opening it again");
    }
    std::_Exit(0);
  };
  EXPECT_EXIT(run(), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace fatkernel::test
