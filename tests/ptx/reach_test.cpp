#include "harness/ptx/reach.hpp"

#include <string>
#include <string_view>
#include <vector>

#include <gmock/gmock.h>

#include "tests/ptx/kernel_text.hpp"
#include "tests/support/pointer_kernels.hpp"

namespace fatkernel::ptx {
namespace {

using testing::HasSubstr;

/// `words` has a letter for each: 0, n for a number, p for a pointer and ? for what is unknown.
/// Gives why the kernel reaches beyond its pointers, or else their uses, as in "0r 1rw".
std::string reach_of(const KernelFacts& kernel, std::string_view words) {
  std::vector<Word> sorts;
  for (const char letter : words) sorts.push_back(Word(std::string_view("0np?").find(letter)));
  const Reach reach = find_reach(kernel, sorts);
  if (!reach.beyond.empty()) return reach.beyond;
  std::string text;
  for (const PointerUse& use : reach.uses) {
    text += fmt::format("{}{}{}{}{}", text.empty() ? "" : " ", use.word, use.reads ? "r" : "",
                        use.writes ? "w" : "", use.steps_back ? "-" : "");
  }
  return text;
}

KernelFacts compiled(const char* name) {
  return examine(*test::pointer_kernels(), *test::pointer_kernels()->function(name));
}

std::string reach_of_code(const std::string& code, std::string_view words = "pp") {
  return reach_of(test::Examined(test::kernel_text(code)).facts, words);
}

TEST(Reach, TellsReadsFromWrites) {
  EXPECT_EQ(reach_of(compiled("scale"), "pp"), "0r 1w");
  EXPECT_EQ(reach_of(compiled("accumulate"), "ppn"), "0r 1rw");
  EXPECT_EQ(reach_of(compiled("count"), "pp"), "0r 1rw");
  EXPECT_EQ(reach_of(compiled("staged"), "pp"), "0r 1w");
  EXPECT_EQ(reach_of(compiled("fragments"), "pp"), "0r 1w");
  EXPECT_EQ(reach_of(compiled("by_helper"), "pp"), "0r 1w");
}

TEST(Reach, FollowsAnOptionalRowAndKnowsThatAnUnsignedIndexGoesForwards) {
  EXPECT_EQ(reach_of(compiled("optional_row"), "ppn"), "0r 1w");
  EXPECT_EQ(reach_of(compiled("mirrored"), "ppn"), "0r 1w");
}

TEST(Reach, FindsPointersInsideStructs) {
  EXPECT_EQ(reach_of(compiled("through_view"), "npp"), "1r 2w");
  EXPECT_EQ(reach_of(compiled("through_table"), "ppp000nnn000p"), "0r 1r 2r 12w");
  EXPECT_THAT(reach_of(compiled("through_table"), "pp?000nnn000p"), HasSubstr("not known"));
}

TEST(Reach, AnIndexFromAStructReachesNoneOfItsPointers) {
  EXPECT_EQ(reach_of(compiled("offset_in_copy"), "ppnnnn"), "0r 1w");
  EXPECT_EQ(reach_of(compiled("offset_in_place"), "ppnnnn"), "0r 1w");
  // Plans that 0.1 saved for a mix file have this in their fingerprints.
  const std::vector words = {Word::pointer, Word::pointer};
  EXPECT_EQ(find_reach(compiled("offset_in_place"), words).access_through(0), Access::read_write);
}

TEST(Reach, FollowsPointersThroughLocalMemory) {
  EXPECT_EQ(reach_of(compiled("through_copy"), "pp000000pp"), "0r 1r 8r 9w");
  EXPECT_THAT(reach_of(compiled("chase_through_copy"), "pp000000pp"), HasSubstr("from memory"));
  const std::string start = ".local .b64 l; st.local.u64 [l], %rd1; cvta.local.u64 %rd3, l;";
  const std::string end = "ld.local.u64 %rd4, [l]; st.u32 [%rd4], 1;";
  EXPECT_EQ(reach_of_code(start + "st.u64 [%rd3], %rd2;" + end), "0w 1w");
  EXPECT_THAT(reach_of_code(start + "st.local.u32 [l], %r1;" + end), HasSubstr("be traced"));
}

TEST(Reach, TakesALoadedIndexForNoPointer) {
  EXPECT_EQ(reach_of(compiled("gather"), "ppp"), "0r 1r 2w");
}

TEST(Reach, CountsEveryPointerThatMayBeChosen) {
  EXPECT_EQ(reach_of(compiled("either"), "pp"), "0w 1w");
  EXPECT_THAT(reach_of(compiled("either"), "p?"), HasSubstr("not known"));
}

TEST(Reach, LetsAnOptionalPointerBeNull) {
  EXPECT_EQ(reach_of(compiled("with_bias"), "0p"), "1w");
  EXPECT_EQ(reach_of(compiled("with_bias"), "pp"), "0r 1w");
}

TEST(Reach, NotesStepsBack) {
  EXPECT_EQ(reach_of(compiled("backwards"), "pp"), "0r- 1w");
  EXPECT_EQ(reach_of_code("st.global.u32 [%rd1+-4], 1;"), "0w-");
  // What is also used where it points is no end pointer.
  EXPECT_EQ(reach_of_code("st.global.u32 [%rd1+-4], 1; st.global.u32 [%rd1], 1;"), "0w");
}

TEST(Reach, GivesUpOnPointersFromMemory) {
  EXPECT_THAT(reach_of(compiled("chase"), "pp"), HasSubstr("loads from memory"));
  EXPECT_THAT(reach_of(compiled("chase_sometimes"), "pp"), HasSubstr("loads from memory"));
  EXPECT_THAT(reach_of(compiled("chase_at_offset"), "p0"), HasSubstr("loads from memory"));
  // Even if the offset happens to look like a pointer.
  EXPECT_THAT(reach_of(compiled("chase_at_offset"), "pp"), HasSubstr("loads from memory"));
  EXPECT_THAT(reach_of_code(".shared .b64 s; st.shared.u64 [s], %rd1; ld.shared.u64 %rd3, [s];"
                            "st.u32 [%rd3], 1;"),
              HasSubstr("loads from memory"));
  EXPECT_THAT(reach_of_code("atom.global.exch.b64 %rd3, [%rd1], 0; st.u32 [%rd3], 1;"),
              HasSubstr("loads from memory"));
}

TEST(Reach, GivesUpOnAddressesWithNoBase) {
  EXPECT_THAT(reach_of(compiled("from_halves"), "?"), HasSubstr("cannot be traced"));
  EXPECT_THAT(reach_of(compiled("from_tagged"), "p"), HasSubstr("cannot be traced"));
  EXPECT_THAT(reach_of_code("st.global.u32 [0x7f0000000000], 1;"), HasSubstr("cannot be traced"));
  EXPECT_THAT(reach_of_code("add.s64 %rd3, %rd1, %rd2; st.u32 [%rd3], 1;", "0n"),
              HasSubstr("cannot be traced"));
}

TEST(Reach, GivesUpOnOtherWaysToMemory) {
  EXPECT_THAT(reach_of(compiled("textured"), "np"), HasSubstr("texture"));
  EXPECT_EQ(reach_of(compiled("prints"), "p"), "0r");
  EXPECT_THAT(reach_of(compiled("with_gain"), "p"), HasSubstr("__device__"));
  EXPECT_THAT(reach_of(compiled("with_weights"), "p"), HasSubstr("__constant__"));
}

TEST(Reach, FollowsAPointerThroughADistance) {
  EXPECT_EQ(reach_of_code("sub.s64 %rd3, %rd2, %rd1; add.s64 %rd4, %rd1, %rd3;"
                          "st.global.u32 [%rd4], 1;"),
            "0w- 1w-");
}

TEST(Reach, FollowsAPointerRoundALoop) {
  EXPECT_EQ(reach_of_code("mov.u64 %rd3, %rd1; again: st.global.u32 [%rd3], 1;"
                          "mov.u64 %rd3, %rd4; mov.u64 %rd4, %rd2; @%p1 bra again;"),
            "0w 1w");
}

TEST(Reach, SeesWhatAnAsynchronousCopyReads) {
  EXPECT_EQ(reach_of_code("cp.async.ca.shared.global [%r1], [%rd2], 4;"), "1r");
}

TEST(Reach, SeesABulkCopyThroughALoadedPointer) {
  const auto follows = [](const std::string& code) {
    const test::Examined kernel(test::kernel_text(
        code + "cp.async.bulk.global.shared::cta.bulk_group [%rd1], [%r1], 128;"));
    return kernel.reach().is_untraced;
  };
  EXPECT_FALSE(follows(""));
  EXPECT_TRUE(follows("ld.global.u64 %rd1, [%rd2];"));
}

TEST(Reach, SeesEveryWayOfSignalling) {
  const auto signals = [](const std::string& code) {
    const test::Examined kernel(test::kernel_text("ld.global.u32 %r1, [%rd2];" + code));
    return find_reach(kernel.facts, std::vector(2, Word::pointer)).is_observable;
  };
  for (const char* code :
       {"membar.gl; st.global.u32 [%rd1], 1;",
        "fence.sc.gpu; atom.add.relaxed.gpu.u32 %r2, [%rd1], 1;", "fence.acq_rel.gpu;",
        "atom.add.release.gpu.u32 %r2, [%rd1], 1;", "atom.or.acq_rel.gpu.b32 %r2, [%rd1], 1;",
        "red.release.gpu.global.add.u32 [%rd1], 1;", "ld.acquire.gpu.u32 %r2, [%rd1];",
        "st.relaxed.gpu.u32 [%rd1], 1;", "st.global.wt.u32 [%rd1], 1;",
        "atom.global.exch.b32 %r2, [%rd1], 1;"}) {
    EXPECT_TRUE(signals(code)) << code;
  }
  for (const char* code : {"atom.global.add.u32 %r2, [%rd1], %r1;", "membar.cta;",
                           "st.release.cta.shared.u32 [%r1], 1;", "st.global.u32 [%rd1], 1;"}) {
    EXPECT_FALSE(signals(code)) << code;
  }
  const test::Examined bare(test::kernel_text("red.global.add.u32 [%rd1], 1;"));
  EXPECT_TRUE(find_reach(bare.facts, std::vector(2, Word::pointer)).is_observable);
}

}  // namespace
}  // namespace fatkernel::ptx
