#include "harness/measure/testbed.hpp"

#include <gmock/gmock.h>

#include "bench/mix_builder.hpp"
#include "tests/support/corpus.hpp"

namespace fatkernel::test {
namespace {

TEST(Testbed, OnlyLaunchesOnASecondStreamSlowAContext) {
  bench::MixBuilder builder;
  builder.copy(builder.input("host", 64, Space::pinned), builder.output("device", 64));
  builder.triad(64);
  builder.triad(64);
  const auto slows = [&](std::size_t copy_lane, std::size_t kernel_lane, bool as_graph = false) {
    return uses_several_streams(builder.mix,
                                {"", {{{0}, copy_lane}, {{1}}, {{2}, kernel_lane}}, as_graph});
  };
  EXPECT_FALSE(slows(0, 0));
  EXPECT_FALSE(slows(1, 0));
  EXPECT_TRUE(slows(0, 1));
  EXPECT_FALSE(slows(0, 1, true));
  EXPECT_TRUE(uses_several_streams(builder.mix, {"", {{.tasks = {1}, .partition = 0}}}));
}

TEST(Testbed, CopiesFillsAndVariablesWithAddressesKeepAMixInItsOwnContext) {
  const LoadedFile loaded("chains.yaml", nominal_h100());
  DeviceCode code(loaded.program);
  bench::MixBuilder builder;
  builder.triad(64);
  EXPECT_TRUE(suits_private_contexts(builder.mix, code));
  EXPECT_FALSE(suits_private_contexts(loaded.file.mix, code));
  code.variables.push_back(
      {.module = {}, .name = "p", .is_managed = false, .starts_with_address = true});
  EXPECT_FALSE(suits_private_contexts(builder.mix, code));
}

}  // namespace
}  // namespace fatkernel::test
