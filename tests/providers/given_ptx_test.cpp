#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "harness/model/errors.hpp"
#include "harness/toolchain/providers/ptx_finder.hpp"
#include "harness/toolchain/providers/ptx_outline.hpp"
#include "tests/support/throws.hpp"

namespace fatkernel {
namespace {

using testing::AllOf;
using testing::HasSubstr;

std::string module_of(const std::string& items, const std::string& target = "sm_90") {
  return fmt::format("// A comment.\n.version 9.0\n.target {}\n.address_size 64\n{}\n", target,
                     items);
}

std::string entry(const std::string& body = "", const std::string& name = "k") {
  return fmt::format(".entry {}(.param .u32 a, .param .u64 b) {{\n{}\nret;\n}}\n", name, body);
}

LoadedKernel kernel(const std::string& symbol = "k") { return {symbol, 90, {0, 8}, 16}; }

FoundPtx find(std::vector<PtxText> given, const LoadedKernel& wanted = kernel()) {
  FoundPtx found = find_ptx({&wanted, 1}, {.given = std::move(given)}).at(0);
  EXPECT_NE(found.module == nullptr, found.trouble.empty());
  return found;
}

std::string replaced(std::string text, const std::string& from, const std::string& to) {
  EXPECT_THAT(text, HasSubstr(from));
  for (auto at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size())) {
    text.replace(at, from.size(), to);
  }
  return text;
}

TEST(GivenPtx, NamesakesFromARunTimeCompilerEachGetTheirOwnSource) {
  std::vector kernels = {kernel(), kernel(), kernel()};
  kernels[0].source = std::make_shared<JitSource>(module_of(entry()));
  kernels[1].source = std::make_shared<JitSource>(module_of(entry("trap;")),
                                                  std::vector<std::string>{"--fmad=false"});
  const auto found = find_ptx(kernels, {.search_binaries = false, .why_none = "it has none"});
  for (const std::size_t i : {0, 1}) {
    ASSERT_NE(found.at(i).module, nullptr) << found[i].trouble;
    EXPECT_EQ(found[i].module->text, kernels[i].source->ptx);
    EXPECT_EQ(found[i].build.value_or(OriginalBuild()).ptxas_options,
              kernels[i].source->ptxas_options);
  }
  EXPECT_EQ(found.at(2).trouble, "it has none");
}

TEST(GivenPtx, KernelsOfOneTextShareAModule) {
  const std::vector kernels = {kernel("k2"), kernel("k"), kernel("k2"), kernel("k3")};
  const auto found = find_ptx(kernels, {.given = {{"a", module_of(entry() + entry("", "k2"))}}});
  ASSERT_NE(found.at(0).module, nullptr);
  EXPECT_EQ(found[0].module->name, "a");
  EXPECT_EQ(found.at(1).module, found[0].module);
  EXPECT_EQ(found.at(2).module, found[0].module);
  EXPECT_THAT(found.at(3).trouble,
              AllOf(HasSubstr("fatkernel_embed_ptx"), HasSubstr("ptx_files"), HasSubstr("cuBLAS")));
}

TEST(GivenPtx, TakesWindowsTextAndComments) {
  const std::string text = replaced(module_of(entry("", "/* here */\nk")), "\n", "\r\n");
  EXPECT_EQ(find({{"a", "\xEF\xBB\xBF" + text}}).trouble, "");
  EXPECT_THAT(find({{"a", module_of("// .entry k\n// .entry \"é")}}).trouble, HasSubstr("no PTX"));
}

TEST(GivenPtx, ThrowsForWhatIsNotPtxEvenIfItIsNotNeeded) {
  for (const char* text : {"", "__global__ void k() {}", "\177ELF", ".version 9.0"}) {
    EXPECT_THAT([&] { find({{"good", module_of(entry())}, {"bad.ptx", text}}); },
                test::throws<InputError>("bad.ptx:1: "));
  }
}

TEST(GivenPtx, BrokenPtxTroublesOnlyTheKernelsThatItNames) {
  const PtxText good{"good", module_of(entry())};
  EXPECT_EQ(find({good, {"broken", module_of(entry("{", "other"))}}).trouble, "");
  EXPECT_THAT(find({good, {"broken", module_of(entry("{"))}}).trouble,
              HasSubstr("cannot be read (broken:"));
}

TEST(GivenPtx, NeedsTheSameArchitecture) {
  const PtxText older{"older", module_of(entry("trap;"), "sm_80")};
  EXPECT_THAT(find({older}).trouble,
              AllOf(HasSubstr("sm_80"), HasSubstr("-gencode arch=compute_90,code=compute_90")));
  const FoundPtx found = find({older, {"own", module_of(entry(), "sm_90a")}});
  ASSERT_NE(found.module, nullptr);
  EXPECT_EQ(found.module->name, "own");
}

TEST(GivenPtx, NeedsTheSameParameters) {
  for (const LoadedKernel& other :
       {LoadedKernel{"k", 90, {0, 4}, 16}, {"k", 90, {0, 8}, 12}, {"k", 90, {0, 8, 12}, 16}}) {
    EXPECT_THAT(find({{"a", module_of(entry())}}, other).trouble, HasSubstr("other parameters"));
  }
  const FoundPtx found =
      find({{"a", module_of(entry())}, {"b", module_of(".entry k() { ret; }")}}, {"k", 90, {}, 0});
  ASSERT_NE(found.module, nullptr);
  EXPECT_EQ(found.module->name, "b");
}

TEST(GivenPtx, TwoTargetsOfOneNumberMustAgree) {
  const PtxText plain{"a", module_of(entry())};
  EXPECT_EQ(find({plain, {"a", module_of(entry(), "sm_90a")}}).trouble, "");
  EXPECT_THAT(find({plain, {"a", module_of(entry("trap;"), "sm_90a")}}).trouble,
              HasSubstr("only one of those targets"));
}

std::string far_reaching() {
  return module_of(R"(
    .extern .func outside();
    .global .b8 $str[2] = {65, 0};
    .global .u32 counter;
    .func distant() { st.global.u32 [counter], 11; ret; }
    .const .u64 table[1] = {distant};
    .func helper(.param .b32 helper_param_0) { mov.u64 %rd1, table; call outside; ret; }
    .func unused() { mov.u32 %r1, 22; ret; }
    .entry k(.param .u32 a, .param .u64 b) .maxntid 64 {
      .local .b8 __local_depot0[8];
      .shared .b8 tile[32];
      $L__BB0_1: mov.u64 %rd1, $str;
      $L__BB0_2: mov.u64 %rd2, __local_depot0;
      call helper, (7);
      @%p1 bra $L__BB0_1;
    })");
}

TEST(GivenPtx, LocalNamesAndUnusedCodeMayDiffer) {
  std::string other = far_reaching();
  for (const auto& [from, to] : {std::pair("BB0", "BB7"),
                                 {"depot0", "depot7"},
                                 {"$str", "$str$3"},
                                 {"helper", "aide"},
                                 {"tile", "patch"},
                                 {"22", "23"}}) {
    other = replaced(other, from, to);
  }
  EXPECT_EQ(find({{"a", far_reaching()}, {"b", other}}).trouble, "");
}

TEST(GivenPtx, AnyOtherDifferenceIsAmbiguous) {
  for (const auto& [from, to] : {std::pair("(7)", "(8)"),
                                 {"bra $L__BB0_1", "bra $L__BB0_2"},
                                 {"@%p1", "@!%p1"},
                                 {"{65", "{66"},
                                 {"[32]", "[36]"},
                                 {"maxntid 64", "maxntid 32"},
                                 {"11", "12"},
                                 {"st.global", "st.volatile.global"},
                                 {"counter", "total"},
                                 {"outside", "elsewhere"}}) {
    const PtxText same{"a.ptx", far_reaching()};
    EXPECT_THAT(find({same, same, {"b.ptx", replaced(far_reaching(), from, to)}}).trouble,
                AllOf(HasSubstr("ambiguous: a.ptx and b.ptx"), HasSubstr("anonymous namespace")))
        << from;
  }
}

TEST(GivenPtx, AModuleThatWasLoadedAtRunTimeTakesOnlyItsOwn) {
  LoadedKernel loaded = kernel();
  loaded.siblings = {"k", "k2"};
  const std::string whole = module_of(entry() + entry("", "k2"));
  EXPECT_EQ(find({{"a", whole}}, loaded).trouble, "");
  EXPECT_THAT(find({{"a", module_of(entry())}}, loaded).trouble,
              HasSubstr("is not the PTX of its module"));
  EXPECT_THAT(find({{"a", whole, /*is_embedded=*/true}}, loaded).trouble, HasSubstr("no PTX"));
}

TEST(GivenPtx, KernelsThatDifferOnlyInTheirOptionsAreAmbiguous) {
  const std::string text = module_of(entry());
  EXPECT_THAT(find({{"a", text}, {"b", with_ptxas_options("--fmad false", text)}}).trouble,
              HasSubstr("ambiguous"));
}

TEST(GivenPtx, OnlyHarmlessOptionsOfPtxasPass) {
  const auto trouble_with = [](const char* options) {
    return find({{"b", with_ptxas_options(options, module_of(entry()))}}).trouble;
  };
  EXPECT_EQ(trouble_with("-v  --generate-line-info -maxrregcount=40 --fmad true -O3 "), "");
  EXPECT_EQ(trouble_with("-v --fmad false"), "");
  EXPECT_THAT(trouble_with("-O0 -dlcm=cg"), HasSubstr("with -O0 -dlcm=cg,"));
  EXPECT_THAT(find({{"a", module_of(entry(), "sm_90, debug")}}).trouble, HasSubstr("-G"));
}

}  // namespace
}  // namespace fatkernel
