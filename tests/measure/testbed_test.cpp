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

TEST(Testbed, CopiedBuffersLimitTheContextsAndAddressesRuleThemOut) {
  const LoadedFile loaded("chains.yaml", nominal_h100());
  DeviceCode code(loaded.program);
  const auto contexts = [&](const Mix& mix) { return demand_for_contexts(mix, code, 12).contexts; };
  EXPECT_EQ(contexts(loaded.file.mix), 12U);
  bench::MixBuilder builder;
  builder.triad(1 << 28);
  EXPECT_EQ(demand_for_contexts(builder.mix, code, 12).bytes_each, 0U);
  builder.copy(builder.input("pinned", 1 << 22, Space::pinned), builder.output("a", 1 << 22));
  EXPECT_EQ(contexts(builder.mix), 4U);
  builder.copy(builder.input("paged", 1 << 28, Space::pageable), builder.output("b", 1 << 28));
  EXPECT_EQ(contexts(builder.mix), 1U);
  EXPECT_EQ(demand_for_contexts(builder.mix, code, 12).bytes_each, (1U << 30) + (1U << 25));
  builder.mix.buffers.back().borrowed = &code;
  EXPECT_EQ(contexts(builder.mix), 0U);
  code.variables.push_back(
      {.module = {}, .name = "p", .is_managed = false, .starts_with_address = true});
  EXPECT_EQ(contexts(loaded.file.mix), 0U);
}

}  // namespace
}  // namespace fatkernel::test
