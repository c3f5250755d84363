#include "harness/ptx/effort.hpp"

#include <cstring>

#include <gmock/gmock.h>

#include "tests/ptx/kernel_text.hpp"

namespace fatkernel::test {
namespace {

/// The second argument is in %r1.
ptx::Effort effort_of(const std::string& code, std::uint64_t argument = 0, unsigned blocks = 1) {
  const Examined kernel(kernel_text("cvt.u32.u64 %r1, %rd2;" + code));
  KernelLaunch launch{"k", {blocks}, {64}, 0, std::vector<std::byte>(16)};
  const std::uint64_t words[] = {0x7f0000000000, argument};
  std::memcpy(launch.arguments.data(), words, sizeof words);
  return ptx::EffortEstimator(kernel.facts).of(launch);
}

TEST(Effort, FollowsALoopAsFarAsItsArgumentsAndIndicesSay) {
  constexpr const char* strided =
      "mov.u32 %r2, %tid.x; mov.u32 %r3, %ntid.x; mov.u32 %r4, %nctaid.x; mul.lo.u32 %r3, %r3, %r4;"
      "L: st.global.v2.u32 [%rd1], {%r2, %r2}; add.s32 %r2, %r2, %r3; setp.lt.s32 %p1, %r2, %r1;"
      "@%p1 bra L;";
  EXPECT_EQ(effort_of(strided, 6400).global_bytes, 800);
  EXPECT_EQ(effort_of(strided, 6400, 10).global_bytes, 80);
  EXPECT_EQ(effort_of(strided, -5).global_bytes, 8);
  EXPECT_TRUE(effort_of(strided, 6400).is_bounded);
  EXPECT_FALSE(effort_of(strided, 1 << 30).is_bounded);
}

TEST(Effort, KnowsNoBoundForALoopThatEndsOnLoadedData) {
  const std::string search =
      "mov.u32 %r2, 0; L: ld.global.u32 %r3, [%rd1]; add.s64 %rd1, %rd1, 4;"
      "setp.eq.u32 %p2, %r3, 0; @%p2 bra END; add.s32 %r2, %r2, 1;";
  EXPECT_FALSE(effort_of(search + "bra L; END:").is_bounded);
  const ptx::Effort limited = effort_of(search + "setp.lt.s32 %p1, %r2, %r1; @%p1 bra L; END:", 7);
  EXPECT_TRUE(limited.is_bounded);
  EXPECT_EQ(limited.global_bytes, 28);
}

TEST(Effort, TakesTheLongerWayWhereLoadedDataDecides) {
  EXPECT_EQ(effort_of("ld.global.u32 %r2, [%rd1]; setp.eq.u32 %p1, %r2, 0; @%p1 bra FAR; ret;"
                      "FAR: st.global.u32 [%rd1], 1; st.global.u32 [%rd1+4], 1;")
                .global_bytes,
            12);
}

TEST(Effort, SuspectsALoopThatOnlyAnUnsampledThreadEnters) {
  EXPECT_FALSE(effort_of("mov.u32 %r2, %tid.x; setp.ne.u32 %p1, %r2, 5; @%p1 ret;"
                         "L: sub.s32 %r1, %r1, 1; setp.gt.s32 %p2, %r1, 0; @%p2 bra L;",
                         9)
                   .is_bounded);
}

TEST(Effort, KnowsThatNoThreadEntersALoopWhichItsArgumentSkips) {
  EXPECT_TRUE(effort_of("setp.eq.u32 %p1, %r1, 0; @%p1 bra END;"
                        "L: sub.s32 %r1, %r1, 1; setp.gt.s32 %p2, %r1, 0; @%p2 bra L; END:",
                        0)
                  .is_bounded);
}

TEST(Effort, AddsUpLatenciesOnlyWhereOneLoadWaitsForAnother) {
  const std::size_t apart =
      effort_of("ld.global.u64 %rd3, [%rd1]; ld.global.u64 %rd4, [%rd1+512];").cycles;
  EXPECT_GT(effort_of("ld.global.u64 %rd3, [%rd1]; ld.global.u64 %rd4, [%rd3];").cycles,
            1.8 * apart);
}

}  // namespace
}  // namespace fatkernel::test
