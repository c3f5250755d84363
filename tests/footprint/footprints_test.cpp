// Known footprints, most of them of tests/corpus/footprints.cu.
#include "harness/ptx/footprint/footprints.hpp"

#include <cstring>
#include <string>
#include <vector>

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "harness/store/files.hpp"
#include "tests/footprint/accesses.hpp"
#include "tests/ptx/kernel_text.hpp"

namespace fatkernel::test {
namespace {

/// Stands for a pointer among a launch's arguments.
struct Pointer {};
constexpr Pointer pointer;

template <class... Arguments>
KernelLaunch launch_of(std::string kernel, Extent grid, Extent block, Arguments... arguments) {
  KernelLaunch launch{std::move(kernel), grid, block};
  const auto add = [&]<class T>(T argument) {
    const std::size_t size = std::is_same_v<T, Pointer> ? sizeof(void*) : sizeof(T);
    const std::size_t offset = (launch.arguments.size() + size - 1) / size * size;
    launch.arguments.resize(offset + size);
    if constexpr (std::is_same_v<T, Pointer>) {
      launch.pointer_offsets.push_back(offset);
    } else {
      std::memcpy(&launch.arguments[offset], &argument, size);
    }
  };
  (add(arguments), ...);
  return launch;
}

ptx::FootprintFinder finder_for(const std::string& kernel) {
  static const ptx::Module module =
      ptx::parse("footprints.ptx", read_file(BUILD_DIR "/tests/footprints.ptx"));
  return ptx::FootprintFinder(ptx::examine(module, *module.function(kernel)));
}

/// A footprint, in ranges of 4-byte words such as "0-8 16-24".
struct Words {
  Words(ptx::FootprintFinder finder, const KernelLaunch& launch) : grid(launch.grid) {
    ptx::FootprintBudget budget;
    footprint = *finder.of(launch, launch.pointer_offsets, budget);
    steps = SIZE_MAX - budget.left;
  }

  [[nodiscard]] std::string read(std::size_t through, std::optional<std::size_t> block = {}) const {
    return text(through, false, block);
  }
  [[nodiscard]] std::string written(std::size_t through,
                                    std::optional<std::size_t> block = {}) const {
    return text(through, true, block);
  }

  [[nodiscard]] std::string text(std::size_t through, bool writes,
                                 std::optional<std::size_t> block) const {
    ByteSpans spans;
    for (const Footprint::Use& use : footprint.uses) {
      if (!block && use.pointer == through && use.writes == writes) spans = use.spans;
    }
    for (const Footprint::Pattern& pattern : footprint.patterns) {
      if (!block || pattern.pointer != through || pattern.writes != writes) continue;
      for_each_block(pattern, grid, [&](std::size_t each, std::int64_t shift) {
        if (each != *block) return;
        for (const auto [begin, end] : pattern.spans) spans.push_back({begin + shift, end + shift});
      });
    }
    join_spans(spans);
    std::string ranges;
    for (const auto [begin, end] : spans) ranges += fmt::format(" {}-{}", begin / 4, end / 4);
    return ranges.empty() ? "" : ranges.substr(1);
  }

  Extent grid;
  Footprint footprint;
  std::size_t steps;
};

template <class... Arguments>
Words words_of(const std::string& kernel, Extent grid, Extent block, Arguments... arguments) {
  return {finder_for(kernel), launch_of(kernel, grid, block, arguments...)};
}

template <class... Arguments>
Words exact_words(const std::string& kernel, Extent grid, Extent block, Arguments... arguments) {
  Words words = words_of(kernel, grid, block, arguments...);
  EXPECT_TRUE(is_exact(words.footprint)) << kernel;
  return words;
}

/// For `kernel_text`, in two blocks of four threads.
Words words_of_code(const std::string& code, const std::string& before = "") {
  const Examined kernel(kernel_text(code, before));
  EXPECT_EQ(kernel.facts.refusal, "");
  return {ptx::FootprintFinder(kernel.facts), launch_of("k", {2}, {4}, pointer, pointer)};
}

TEST(Footprints, EndAtAGuard) {
  const Words words = exact_words("guarded", {4}, {32}, pointer, pointer, 70);
  EXPECT_EQ(words.read(0), "0-70");
  EXPECT_EQ(words.written(0), "");
  EXPECT_EQ(words.written(1), "0-70");
  EXPECT_EQ(words.written(1, 1), "32-64");
  EXPECT_EQ(words.written(1, 2), "64-70");
  EXPECT_EQ(words.written(1, 3), "");
  EXPECT_TRUE(exact_words("guarded", {4}, {32}, pointer, pointer, -1).footprint.uses.empty());
}

TEST(Footprints, OfAMillionBlocksTakeFewSteps) {
  for (const Words& words :
       {exact_words("guarded", {1'000'000}, {256}, pointer, pointer, 256'000'000),
        exact_words("clamped", {1'000'000}, {256}, pointer, pointer, 256'000'000)}) {
    EXPECT_EQ(words.read(0, 999'999).substr(9), "-256000000");
    EXPECT_LT(words.steps, 100'000U);
  }
}

TEST(Footprints, FollowLoops) {
  const Words grid_stride =
      exact_words("grid_stride", {3}, {10}, pointer, pointer, std::size_t{75});
  EXPECT_EQ(grid_stride.written(1), "0-75");
  EXPECT_EQ(grid_stride.written(1, 1), "10-20 40-50 70-75");
  EXPECT_EQ(exact_words("row_sums", {2}, {4}, pointer, pointer, 7).read(0, 1), "28-56");
  EXPECT_EQ(exact_words("between_pointers", {1}, {32}, pointer, 100).written(0), "0-100");
}

TEST(Footprints, OfATiledProductAreRowsAndColumns) {
  const Words words = exact_words("tiled_product", {3, 3}, {16, 16}, pointer, pointer, pointer, 48);
  EXPECT_EQ(words.read(0, 5), "768-1536");
  EXPECT_THAT(words.read(1, 5),
              testing::AllOf(testing::StartsWith("32-48 80-96 "), testing::EndsWith(" 2288-2304")));
  EXPECT_THAT(words.written(2, 5), testing::AllOf(testing::StartsWith("800-816 848-864 "),
                                                  testing::EndsWith(" 1520-1536")));
  EXPECT_EQ(words.written(2), "0-2304");
}

TEST(Footprints, KeepTheGapsOfStridedAndRectangularRegions) {
  EXPECT_EQ(exact_words("strided", {2}, {2}, pointer, 3).written(0), "0-1 3-4 6-7 9-10");
  EXPECT_EQ(exact_words("strided", {2}, {2}, pointer, -1).written(0, 1), "-3--1");
  const Words words = exact_words("rectangle", {2, 2}, {4, 2}, pointer, 10, 6, 3);
  EXPECT_EQ(words.written(0), "0-6 10-16 20-26");
  EXPECT_EQ(words.written(0, 1), "4-6 14-16");
  EXPECT_EQ(words.written(0, 2), "20-24");
}

TEST(Footprints, IncludeHalosAndPartners) {
  const Words clamped = exact_words("clamped", {3}, {8}, pointer, pointer, 24);
  EXPECT_EQ(clamped.read(0, 0), "0-9");
  EXPECT_EQ(clamped.read(0, 1), "7-17");
  EXPECT_EQ(clamped.read(0, 2), "15-24");
  EXPECT_EQ(exact_words("butterfly", {8}, {8}, pointer, pointer, 4).read(0, 3), "24-32");
  EXPECT_EQ(exact_words("butterfly", {8}, {8}, pointer, pointer, 16).read(0, 3), "8-16");
}

TEST(Footprints, FollowDivisionsByAStructsMembers) {
  const Words small = exact_words("pack", {2}, {8}, pointer, 100, 2, 1, 5, 3, pointer);
  EXPECT_EQ(small.read(0), "102-107 202-207 302-307");
  EXPECT_EQ(small.read(0, 1), "205-207 302-307");
  EXPECT_EQ(small.written(1), "0-15");

  const Words frame = exact_words("pack", {1200}, {256}, pointer, 1000, 0, 0, 640, 480, pointer);
  EXPECT_EQ(frame.read(0, 1197), "478512-478640 479000-479128");
  EXPECT_LT(frame.steps, 1'000'000U);
}

TEST(Footprints, FollowHelpersAndTablesOfPointers) {
  const Words helped = exact_words("with_helpers", {1}, {3}, pointer, pointer);
  EXPECT_EQ(helped.read(0), "1-2 3-4 5-6");
  EXPECT_EQ(helped.written(1), "0-1 2-3 4-5");
  const Words chosen =
      exact_words("choose_input", {16}, {8}, pointer, pointer, pointer, pointer, pointer);
  EXPECT_EQ(chosen.read(2, 6), "0-8");
  EXPECT_EQ(chosen.read(2, 7), "");
}

TEST(Footprints, LeaveOutUnusedAndNullPointers) {
  const Words given = exact_words("optional_bias", {1}, {8}, pointer, pointer, pointer, 1.0F);
  EXPECT_EQ(given.read(0), "0-8");
  EXPECT_EQ(given.footprint.uses.size(), 2U);
  EXPECT_EQ(
      exact_words("optional_bias", {1}, {8}, 0L, pointer, pointer, 1.0F).footprint.uses.size(), 1U);
}

TEST(Footprints, LeaveOutTheCompilersTablesAndFailedAssertions) {
  const Words sines = exact_words("sines", {2}, {8}, pointer, pointer);
  EXPECT_EQ(sines.read(0), "0-16");
  EXPECT_EQ(sines.written(1), "0-32");
  EXPECT_EQ(exact_words("checked", {1}, {8}, pointer, pointer).written(1), "0-8");
}

TEST(Footprints, CountVariablesAfterPointersAndAtomicsBothWays) {
  const Words words = exact_words("add_to_totals", {3}, {8}, pointer);
  EXPECT_EQ(words.read(1, 2), "2-3");
  EXPECT_EQ(words.written(1, 2), "2-3");
}

TEST(Footprints, LeaveOutWhatAnAsynchronousCopyFillsWithZeros) {
  EXPECT_EQ(exact_words("zero_filled", {1}, {32}, pointer, pointer, 20).read(0), "0-20");
  const Words words =
      words_of_code("mov.u32 %r1, %tid.x; cp.async.ca.shared.global [%r2], [%rd1], 16, %r1;");
  EXPECT_EQ(words.read(0), "0-4");
  EXPECT_FALSE(words.footprint.uses.at(0).sure);
}

TEST(Footprints, WidenOnlyTheDirectionWhoseAddressIsLoaded) {
  const Words gather = words_of("gather", {2}, {8}, pointer, pointer, pointer);
  EXPECT_TRUE(gather.footprint.reads_elsewhere && !gather.footprint.writes_elsewhere);
  EXPECT_EQ(gather.written(2), "0-16");
  const Footprint printing = words_of("printing", {2}, {8}, pointer).footprint;
  EXPECT_TRUE(printing.reads_elsewhere && !printing.writes_elsewhere);
  for (const Words& words : {words_of("scatter", {2}, {8}, pointer, pointer),
                             words_of("loaded_pointer", {2}, {8}, pointer),
                             words_of("loaded_bound", {2}, {8}, pointer, pointer, pointer)}) {
    EXPECT_TRUE(words.footprint.writes_elsewhere && !words.footprint.reads_elsewhere);
    EXPECT_FALSE(words.footprint.is_too_long);
  }
}

TEST(Footprints, AreBoundedButNotSureUnderABranchOnData) {
  const Words words = words_of("where_positive", {2}, {8}, pointer, pointer, pointer);
  EXPECT_FALSE(words.footprint.writes_elsewhere);
  EXPECT_EQ(words.written(1, 1), "8-16");
  ASSERT_EQ(words.footprint.uses.size(), 3U);
  EXPECT_FALSE(words.footprint.uses[1].sure);
  EXPECT_EQ(words.footprint.uses[2].sure, (ByteSpan{0, 64}));
}

TEST(Footprints, KeepAnAddressThatALoopOnDataLeavesAlone) {
  const Words words = words_of_code(R"(again: st.global.u32 [%rd2+8], %r1; add.u32 %r1, %r1, 1;
      popc.b32 %r2, %r1; setp.lt.u32 %p1, %r2, 5; @%p1 bra again;)");
  EXPECT_FALSE(words.footprint.writes_elsewhere);
  EXPECT_EQ(words.written(1), "2-3");
}

TEST(Footprints, WidenWhereAnAddressIsDisguised) {
  for (const char* code :
       {".reg .f64 %fd; mov.b64 %fd, %rd1; mov.b64 %rd3, %fd;", "and.b64 %rd3, %rd1, -16;",
        "sub.s64 %rd4, %rd2, %rd1; add.s64 %rd3, %rd1, %rd4;",
        "mov.b64 {%r1, %r2}, %rd1; mov.b64 %rd3, {%r1, %r2};",
        "mov.u32 %r1, %smid; setp.eq.u32 %p1, %r1, 0; selp.b64 %rd3, %rd1, %rd2, %p1;",
        // The slot is overwritten through an index that is not known.
        R"(.local .align 8 .b8 slots[16]; st.local.u64 [slots], %rd1; ld.global.u64 %rd4, [%rd2];
              mov.u64 %rd5, slots; add.s64 %rd5, %rd5, %rd4; st.local.u64 [%rd5], %rd2; ld.local.u64 %rd3, [slots];)"}) {
    EXPECT_TRUE(words_of_code(std::string(code) + "st.u32 [%rd3], 0;").footprint.writes_elsewhere)
        << code;
  }
}

TEST(Footprints, AreUnknownForRefusedEndlessAndVastKernels) {
  std::string helpers = ".func f0() { ret; }\n";
  for (int i = 1; i <= 40; ++i)
    helpers += fmt::format(".func f{0}() {{ call f{1}; call f{1}; ret; }}\n", i, i - 1);
  for (const std::string& text :
       {kernel_text("mov.u32 %r1, %clusterid.x;"), kernel_text("again: bra again;"),
        kernel_text("call f40;", helpers)}) {
    const Words words(ptx::FootprintFinder(Examined(text).facts),
                      launch_of("k", {2}, {4}, pointer, pointer));
    EXPECT_TRUE(words.footprint.reads_elsewhere && words.footprint.writes_elsewhere) << text;
  }
}

TEST(FootprintFinder, TakesNothingFromUnknownBytes) {
  ptx::FootprintFinder finder = finder_for("strided");
  const KernelLaunch launch = launch_of("strided", {2}, {8}, pointer, 3);
  ptx::FootprintBudget budget;
  EXPECT_FALSE(finder.of(launch, launch.pointer_offsets, budget)->writes_elsewhere);
  EXPECT_TRUE(
      finder.of(launch, launch.pointer_offsets, budget, ByteSpans{{9, 10}})->writes_elsewhere);
  EXPECT_TRUE(finder.of(launch, {}, budget, ByteSpans{{0, 8}})->writes_elsewhere);
}

TEST(FootprintFinder, KnowsWhichArgumentsMatter) {
  const ptx::FootprintFinder finder = finder_for("optional_bias");
  EXPECT_EQ(finder.widest_load_of(7), 8U);
  EXPECT_EQ(finder.widest_load_of(8), 0U);
  EXPECT_EQ(finder.widest_load_of(24), 0U);
  EXPECT_EQ(finder.widest_load_of(1000), 0U);
  EXPECT_EQ(finder_for("strided").widest_load_of(8), 4U);
}

TEST(FootprintFinder, KeepsAnAnswerWhilePointersAndOtherValuesChange) {
  ptx::FootprintFinder finder = finder_for("optional_bias");
  ptx::FootprintBudget budget;
  const auto find = [&](const KernelLaunch& launch) {
    return finder.of(launch, launch.pointer_offsets, budget);
  };
  const auto first = find(launch_of("", {1}, {8}, pointer, pointer, pointer, 1.0F));
  const std::size_t left = budget.left;
  KernelLaunch moved = launch_of("", {1}, {8}, pointer, pointer, pointer, 2.0F);
  moved.arguments[2] = std::byte{1};
  EXPECT_EQ(find(moved), first);
  EXPECT_EQ(budget.left, left);
  EXPECT_NE(find(launch_of("", {2}, {8}, pointer, pointer, pointer, 1.0F)), first);
  EXPECT_NE(find(launch_of("", {1}, {9}, pointer, pointer, pointer, 1.0F)), first);
  EXPECT_NE(find(launch_of("", {1}, {8}, 0L, pointer, pointer, 1.0F)), first);
}

TEST(FootprintFinder, GivesUpWhenItsBudgetEndsAndTriesAgainWithMore) {
  ptx::FootprintFinder finder = finder_for("grid_stride");
  const KernelLaunch launch = launch_of("", {1}, {32}, pointer, pointer, std::size_t{32'000});
  for (ptx::FootprintBudget budget : {ptx::FootprintBudget{.for_each = 10'000}, {.left = 10'000}}) {
    const std::size_t left = budget.left;
    const auto footprint = finder.of(launch, launch.pointer_offsets, budget);
    EXPECT_TRUE(footprint->is_too_long && footprint->reads_elsewhere &&
                footprint->writes_elsewhere);
    EXPECT_THAT(left - budget.left, testing::AllOf(testing::Ge(10'000U), testing::Lt(12'000U)));
  }
  ptx::FootprintBudget budget;
  EXPECT_TRUE(is_exact(*finder.of(launch, launch.pointer_offsets, budget)));
}

}  // namespace
}  // namespace fatkernel::test
