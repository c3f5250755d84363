#include "harness/model/partitions.hpp"

#include "bench/mix_builder.hpp"
#include "harness/model/errors.hpp"
#include "tests/support/throws.hpp"

namespace fatkernel {
namespace {

using test::throws;
using testing::ElementsAre;
using Sizes = std::vector<std::size_t>;

TEST(Partitions, GetWholeGroupsAndTheLastMayHaveTheLeftovers) {
  const DeviceSpec device = nominal_h100();  // 15 groups of 8, and 12 more SMs.
  EXPECT_THAT(share_out(Sizes{9, 8}, device), ElementsAre(SmShare{2}, SmShare{1}));
  EXPECT_THAT(share_out(Sizes{64, 68}, device), ElementsAre(SmShare{8}, SmShare{7, true}));
  EXPECT_THAT(share_out(Sizes{120, 12}, device), ElementsAre(SmShare{15}, SmShare{0, true}));
  EXPECT_THAT(([&] { share_out(Sizes{65, 65}, device); }),
              throws<InputError>("partition 1 asks for 65 SMs, and 60 are left"));
  EXPECT_THAT(([&] { share_out(Sizes{124, 8}, device); }), throws<InputError>("120 are left"));
  EXPECT_EQ(sms_for_share(device, 0), 8U);
  EXPECT_EQ(sms_for_share(device, 0.5), 64U);
  EXPECT_EQ(sms_for_share(device, 7), 112U);
}

TEST(Partitions, ATraceThatCrossesThemIsAWrongResult) {
  bench::MixBuilder builder;
  for (int i = 0; i < 3; ++i) builder.triad(1);
  builder.mix.tasks[0].work = LibraryCall();
  const Plan plan{"",
                  {{.tasks = {0}}, {.tasks = {1}, .partition = 0}, {.tasks = {2}, .partition = 1}},
                  false,
                  {8, 8}};
  Trace trace{16, {"k"}, {{"a", {{0, 3}, {0, 4}, {0, 3}}}, {"b", {{0, 9}}}}};
  EXPECT_THAT(check_disjoint(builder.mix, plan, trace, Sizes{8, 8}), ElementsAre(2, 1));
  EXPECT_THAT(([&] { check_disjoint(builder.mix, plan, trace, Sizes{1, 8}); }),
              throws<WrongResultError>("partition 0 ran on more than its 1 SMs"));
  trace.tasks[1].blocks[0].sm = 4;
  EXPECT_THAT(([&] { check_disjoint(builder.mix, plan, trace, Sizes{8, 8}); }),
              throws<WrongResultError>("partitions 0 and 1 both ran on SM 4"));
}

}  // namespace
}  // namespace fatkernel
