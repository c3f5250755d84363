#pragma once

#include <vector>

#include <gtest/gtest.h>

#include "bench/tasks.hpp"
#include "harness/measure/verifier.hpp"
#include "harness/model/errors.hpp"
#include "harness/plan/strategy.hpp"
#include "harness/runtime/device.hpp"
#include "harness/runtime/executor.hpp"

namespace fatkernel::test {

/// Skips the test, and says why, where there is no GPU.
class GpuTest : public testing::Test {
 protected:
  void SetUp() override {
    try {
      device = open_device(0);
    } catch (const NoGpuError& error) {
      GTEST_SKIP() << error.what();
    }
    owned_stream_ = make_stream();
    stream = owned_stream_.get();
  }

  /// A function, since it needs the GPU that SetUp may not find.
  static const DeviceCode& code() { return bench::builtin_code(); }

  /// Every candidate plan of every fixed strategy that this GPU can run.
  [[nodiscard]] std::vector<Plan> all_plans(const Mix& mix, const DeviceCode& used,
                                            std::size_t max_streams = no_limit) const {
    const Dependencies dependencies = find_dependencies(mix);
    std::vector<Plan> plans;
    for (const Strategy& strategy : fixed_strategies()) {
      if (strategy.name == "partitioned" && device.sm_groups == 0) continue;
      for (Plan& plan : strategy.plan({mix, dependencies, device, used.backend, {max_streams}})) {
        plans.push_back(std::move(plan));
      }
    }
    return plans;
  }

  /// Checks every element against the CPU reference, and then every plan against that run.
  void expect_right_every_way(const Mix& mix, std::size_t max_streams = no_limit) const {
    const MixMemory memory(mix);
    const Verifier verifier(memory, code(), stream, no_limit);
    for (const DeviceCode* used : {&code(), code().reference}) {
      for (const Plan& plan : all_plans(mix, *used, max_streams)) {
        EXPECT_NO_THROW(verifier.verify(prepare(plan, memory, *used))) << plan.summary;
      }
    }
  }

  DeviceSpec device;
  cudaStream_t stream = nullptr;

 private:
  Stream owned_stream_;
};

}  // namespace fatkernel::test
