#include <gmock/gmock.h>

#include "tests/ptx/kernel_text.hpp"

namespace fatkernel::test {
namespace {

using testing::HasSubstr;

std::string refusal(const std::string& code, const std::string& before = "",
                    const std::string& directives = "") {
  return Examined(kernel_text(code, before, directives)).facts.refusal;
}

/// What the code does through its first pointer.
Access access(const std::string& code, const std::string& before = "") {
  return Examined(kernel_text(code, before)).reach().access_through(0);
}

bool may_loop(const std::string& code) { return Examined(kernel_text(code)).facts.no_loop.empty(); }

TEST(Refusals, WhatIsNotKnownIsRefusedByName) {
  EXPECT_EQ(refusal("add.u32 %r1, %r2, 1; mov.u32 %r1, %laneid;"), "");
  EXPECT_EQ(refusal("frobnicate.u32 %r1;"), "it uses frobnicate");
  EXPECT_EQ(refusal("setmaxnreg.inc.sync.aligned.u32 64;"), "it uses setmaxnreg");
  EXPECT_EQ(refusal("wgmma.fence.sync.aligned;"), "it uses wgmma");
  EXPECT_EQ(refusal("cp.async.bulk.commit_group;"), "it uses TMA");
  EXPECT_EQ(refusal("mov.u64 %rd3, %gridid;"), "it reads %gridid");
  EXPECT_EQ(refusal("mov.u32 %r1, %total_smem_size;"), "it reads %total_smem_size");
  EXPECT_EQ(refusal("", "", ".blocksareclusters"), "it uses thread block clusters");
  EXPECT_THAT(refusal("ld.shared::cluster.u32 %r1, [%r2];"), HasSubstr("clusters"));
  EXPECT_THAT(refusal("call other;", ".extern .func other();"), HasSubstr("it calls other"));
}

/// Fuzzing found that these could not be rewritten.
TEST(Refusals, MalformedInstructionsAreRefused) {
  for (const char* code :
       {"mov.v4.u32 1, %tid;", "mov %r1, %tid;", "@%p1 bra;", "call (x);", "call f, 1;"}) {
    EXPECT_THAT(refusal(code, ".func f() { ret; }"), HasSubstr("malformed")) << code;
  }
}

TEST(Refusals, AHelperIsHeldToTheSameRules) {
  EXPECT_EQ(refusal("call f;", ".func f() { ret; }"), "");
  EXPECT_EQ(refusal("call f;", ".func f() { pmevent 1; }"), "it uses pmevent");
  EXPECT_THAT(refusal("call f;", ".func f() { exit; }"), HasSubstr("ends the thread"));
  EXPECT_THAT(refusal("mov.u64 %rd3, f;", ".func f() { ret; }"), HasSubstr("function pointer"));
  EXPECT_THAT(refusal("call f;", ".func g(); .func f() { call g; } .func g() { call f; }"),
              HasSubstr("recursion"));
}

TEST(Refusals, ANameThatWouldBeReplacedInTheWrongPlaceIsRefused) {
  EXPECT_EQ(refusal("{ .reg .b32 x; mov.b32 x, 1; }", ".global .u32 x;"), "");
  EXPECT_THAT(refusal(".local .b32 s; call f;", ".func f() { .shared .b32 s; }"),
              HasSubstr("s is not unique"));
  EXPECT_THAT(refusal("{ .reg .b32 x; mov.b32 x, 1; } st.global.u32 [x], 1;", ".global .u32 x;"),
              HasSubstr("x is not unique"));
  EXPECT_THAT(refusal("{ .reg .b32 a; }"), HasSubstr("a is not unique"));
  EXPECT_THAT(refusal("{ .shared .b32 s; } { .shared .b32 s; }"), HasSubstr("s is not unique"));
  EXPECT_THAT(refusal("{ .reg .b32 s; } { .shared .b32 s; }"), HasSubstr("s is not unique"));
  EXPECT_THAT(refusal(".reg .b32 %fk$a;"), HasSubstr("not unique"));
  EXPECT_THAT(refusal("mov.u64 %rd3, x[2];", ".global .u32 x[4];"), HasSubstr("cannot be moved"));
  EXPECT_THAT(refusal("ld.const.u64 %rd3, [p];", ".const .u32 c; .const .u64 p = c;"),
              HasSubstr("p holds an address"));
}

TEST(Refusals, OnlyALoopThatWaitsOnGlobalMemoryIsAPoll) {
  const auto loop = [](const char* load, const char* tested) {
    return refusal(fmt::format("L: {}; setp.eq.u32 %p1, {}, 0; @%p1 bra L;", load, tested));
  };
  EXPECT_THAT(loop("ld.acquire.gpu.u32 %r1, [%rd1]", "%r1"), HasSubstr("polls"));
  EXPECT_THAT(loop("atom.global.add.u32 %r1, [%rd1], 0", "%r1"), HasSubstr("polls"));
  for (const char* wait :
       {"atom.global.cas.b32 %r1, [%rd1], %r2, %r2", "atom.global.cas.b32 %r1, [%rd1], 1, 0",
        "atom.exch.b32 %r1, [%rd1], 0", "mov.u32 %r2, 0; atom.add.relaxed.gpu.u32 %r1, [%rd1], %r2",
        "ld.volatile.u32 %r2, [8]; st.shared.u32 [4], %r2; bar.sync 0; ld.shared.u32 %r1, [4]"}) {
    EXPECT_THAT(loop(wait, "%r1"), HasSubstr("polls")) << wait;
  }
  EXPECT_THAT(refusal("L: call (%r1), f; setp.eq.u32 %p1, %r1, 0; @%p1 bra L;",
                      ".func (.reg .b32 x) f() { ld.volatile.u32 x, [8]; }"),
              HasSubstr("polls"));
  EXPECT_EQ(loop("atom.global.add.u32 %r1, [%rd1], 1", "%r1"), "");
  EXPECT_EQ(loop("ld.volatile.global.u32 %r1, [%rd1]", "%r2"), "");
  EXPECT_EQ(loop("ld.volatile.shared.u32 %r1, [%r3]", "%r1"), "");
  EXPECT_EQ(loop("atom.global.cas.b32 %r1, [%rd1], %r1, %r2", "%r1"), "");
}

TEST(Facts, DeviceVariablesIncludeWhatAPointerReachesAndNoLiterals) {
  const Examined kernel(kernel_text(
      "ld.global.u64 %rd3, [p]; mov.u64 %rd4, $str; ld.const.u32 %r1, [c];",
      ".global .u32 x, unused; .global .u64 p = generic(x); .global .b8 $str[2]; .const .u32 c;"));
  std::vector<std::string> names;
  names.reserve(kernel.facts.device_variables.size());
  for (const ptx::Variable* variable : kernel.facts.device_variables)
    names.push_back(variable->name);
  EXPECT_THAT(names, testing::ElementsAre("p", "x"));
}

TEST(Facts, ABlockMayStayOnlyIfAllItsThreadsReachEveryBarrier) {
  const std::string by_thread = "mov.u32 %r1, %tid.x; setp.gt.u32 %p1, %r1, 7;";
  const std::string by_block = "mov.u32 %r1, %ctaid.x; setp.gt.u32 %p1, %r1, 7;";
  EXPECT_TRUE(may_loop(by_thread + "@%p1 bra END; st.u32 [%rd1], 1; END:"));
  EXPECT_TRUE(may_loop(by_thread + "@%p1 bra L; st.u32 [%rd1], 1; L: bar.sync 0;"));
  EXPECT_TRUE(may_loop(by_block + "@%p1 bra END; bar.sync 0; END:"));
  EXPECT_FALSE(may_loop(by_thread + "@%p1 bra END; bar.sync 0; END:"));
  EXPECT_FALSE(may_loop(by_thread + "@%p1 ret; shfl.sync.up.b32 %r2, %r1, 1, 0, -1;"));
  // %r2 differs between threads only because of the way that they came.
  EXPECT_FALSE(may_loop(by_thread + "mov.u32 %r2, 0; @%p1 bra L; mov.u32 %r2, 1; L:"
                                    "setp.eq.u32 %p2, %r2, 0; @%p2 bra END; bar.sync 0; END:"));
  EXPECT_TRUE(may_loop(by_thread + "@%p1 bra FAR; BACK: bar.sync 0; ret; FAR: bra BACK;"));
  EXPECT_FALSE(may_loop(by_thread + "L: bar.sync 0; @%p1 bra L;"));
  EXPECT_FALSE(may_loop("bar.sync 1, 64;"));
}

TEST(Facts, ATextureKeepsALaunchFromStartingEarly) {
  const Examined kernel(kernel_text("tex.1d.v4.u32.s32 {%r1, %r2, %r3, %r4}, [%rd1, {%r5}];"));
  EXPECT_EQ(kernel.facts.refusal, "");
  EXPECT_THAT(kernel.facts.no_early_start, HasSubstr("texture"));
}

TEST(AccessThrough, FollowsAnAddressThroughArithmetic) {
  const std::string offset = "cvta.to.global.u64 %rd3, %rd1; add.u64 %rd4, %rd3, 8;";
  EXPECT_EQ(access(""), Access::read);
  EXPECT_EQ(access(offset + "ld.global.u32 %r1, [%rd4]; st.u32 [%rd2], %r1;"), Access::read);
  EXPECT_EQ(access(offset + "st.global.u32 [%rd4+4], 1;"), Access::write);
  EXPECT_EQ(access(offset + "red.global.add.u32 [%rd4], 1;"), Access::read_write);
  EXPECT_EQ(access("selp.b64 %rd3, %rd2, %rd1, %p1; st.u32 [%rd3], 1;"), Access::write);
  EXPECT_EQ(access("L: st.u32 [%rd3], 1; mov.b64 %rd3, %rd1; bra L;"), Access::write);
}

TEST(AccessThrough, OnlyAStoreOrAnAtomicIsSureToWrite) {
  const auto stores = [](const char* code) {
    return Examined(kernel_text(code)).reach().use_of(0).writes;
  };
  EXPECT_TRUE(stores("atom.global.add.u32 %r1, [%rd1], 1;"));
  EXPECT_FALSE(stores("st.u64 [%rd2], %rd1;"));
}

TEST(AccessThrough, APointerThatGetsAwayMayBeWrittenThrough) {
  const std::string call = "{ .param .b64 p; st.param.b64 [p], %rd1; call f, (p); }";
  EXPECT_EQ(access("st.u64 [%rd2], %rd1;"), Access::read_write);
  EXPECT_EQ(access("frobnicate [%rd1];"), Access::read_write);
  EXPECT_EQ(access(call, ".extern .func f(.param .b64 x);"), Access::read_write);
  const auto helper = [](const char* code) {
    return fmt::format(".func f(.param .b64 x) {{ .reg .b64 %a; {}; }}", code);
  };
  EXPECT_EQ(access(call, helper("ld.param.b64 %a, [x]; ld.u64 %a, [%a]")), Access::read);
  EXPECT_EQ(access(call, helper("ld.param.b64 %a, [x]; st.u32 [%a], 1")), Access::write);
  EXPECT_EQ(access(call, helper("mov.b64 %a, x")), Access::read_write);
}

TEST(AccessThrough, PointersInOneStructAreToldApart) {
  const auto accesses = [](const char* load) {
    const Examined kernel(fmt::format(R"(.version 9.0 .target sm_90 .address_size 64
      .entry k(.param .u32 n, .param .align 16 .b8 s[16]) {{
        .reg .b64 %a, %in, %out; {}; ld.u64 %a2, [%in]; st.u64 [%out], %a2; }})",
                                      load));
    return std::pair(kernel.reach().access_through(2), kernel.reach().access_through(3));
  };
  const std::pair apart(Access::read, Access::write);
  EXPECT_EQ(accesses("ld.param.v2.u64 {%in, %out}, [s]"), apart);
  EXPECT_EQ(accesses("mov.b64 %a, s; ld.param.u64 %in, [%a]; ld.param.u64 %out, [%a+8]"), apart);
  EXPECT_EQ(accesses("mov.b64 %a, s; add.u64 %a, %a, %i; ld.param.u64 %out, [%a]"),
            std::pair(Access::write, Access::write));
}

}  // namespace
}  // namespace fatkernel::test
