#include "harness/toolchain/cpp_name.hpp"

#include <random>
#include <string>

#include <gmock/gmock.h>

#include "harness/model/errors.hpp"
#include "harness/toolchain/nvcc/nvcc.hpp"
#include "tests/support/throws.hpp"

namespace fatkernel {
namespace {

using testing::ElementsAre;

std::optional<std::string> code_for(const std::string& text) {
  try {
    return address_expression(parse_cpp_name(text));
  } catch (const InputError&) {
    return std::nullopt;
  }
}

TEST(CppName, DemanglesWithoutReturnTypesOrTheCompilersNamespaces) {
  const std::pair<std::string, std::string> cases[] = {
      {"_Z5scaleIfLi4EEvPT_S0_", "scale<float, 4>(float*, float)"},
      {"_Z1fIiENSt9enable_ifIXgtstT_Li2EEvE4typeES1_", "f<int>(int)"},
      {"_ZN30_GLOBAL__N__bcf6179e_4_w_cu_cc2anEPi", "an(int*)"},
      {"_ZN28_INTERNAL_bcf6179e_4_w_cu_cc1n3nsvE", "n::nsv"},
      {"_ZZ1fiE5count", "f(int)::count"},
      {"__nv_static_5__a_cu__Z1fv", "f()"},
      {"f", "f"},
      {"_Zbroken", "_Zbroken"}};
  for (const auto& [symbol, text] : cases) EXPECT_EQ(demangle(symbol).text(), text);
}

TEST(CppName, SplitsParametersOnlyAtOutermostCommas) {
  EXPECT_THAT(*parse_cpp_name("f(a<b<c, d>>, void (*)(int, int), e<(1 > 2), 3>)").parameters,
              ElementsAre("a<b<c, d>>", "void (*)(int, int)", "e<(1 > 2), 3>"));
}

TEST(CppName, MatchesTypesHoweverTheyAreWritten) {
  const CppName known =
      parse_cpp_name("f<a<unsigned int> , 16u>(float const*, unsigned long, int)");
  for (const char* same :
       {"f", "f< a<unsigned>,16 >", "f(const float * __restrict__, std::size_t, const int)"}) {
    EXPECT_TRUE(types_match(parse_cpp_name(same), known)) << same;
  }
  for (const char* other : {"f<a<int>, 16>", "f()", "f(float* const, size_t, int)"}) {
    EXPECT_FALSE(types_match(parse_cpp_name(other), known)) << other;
  }
}

TEST(CppName, RefusesWhatIsNoName) {
  for (const char* text : {"", "a b", "f<", "f<a>>", "f(", "a::", "1f", "f<a>, g<b>"}) {
    EXPECT_THAT([&] { parse_cpp_name(text); }, test::throws<InputError>("is not a name")) << text;
  }
  EXPECT_THAT([] { parse_cpp_name(std::string(5000, 'a')); }, test::throws<InputError>("4096"));
}

TEST(CppName, BecomesCodeOnlyIfItCanBringNoOtherCode) {
  EXPECT_EQ(code_for("a::f<1<<2,'x',(3>2)>"), ":: a :: f < 1 << 2 , 'x' , ( 3 > 2 ) >");
  EXPECT_EQ(code_for("f<int>(int*)"), "static_cast<void (*)(int *)>(:: f < int >)");
  EXPECT_EQ(code_for("f<1/*x*/>"), ":: f < 1 / * x * / >");
  for (const char* text : {"f<int>); int x = (g<1>", "f<(1; int x)>", "f<[]{return 1;}()>",
                           "f<\"a\">", "f<1\n#include <x>\n>", "f<_Pragma(A)>", "f<1\\>",
                           "f<int>(int; int)", "f<')'>", "f<1), (2>"}) {
    EXPECT_EQ(code_for(text), std::nullopt) << text;
  }
}

TEST(CppName, NoTextGivesCodeThatLeavesItsParentheses) {
  const std::string pieces[] = {"a", "1", "<",  ">",   "(", ")", "[", "]", "{",  "}",  ",", "::",
                                ";", "'", "\"", "R\"", "/", "*", "%", ":", "\\", "\n", "#", " "};
  std::mt19937 random(1);
  int accepted = 0;
  for (int round = 0; round < 5000; ++round) {
    std::string text = "f<";
    for (auto count = random() % 6; count > 0; --count)
      text += pieces[random() % std::size(pieces)];
    const std::optional<std::string> code = code_for(text + ">");
    if (!code) continue;
    ++accepted;
    EXPECT_THAT(*code, testing::Not(testing::ContainsRegex("[;{}\"#\\\n]|/[/*]|<%|%:"))) << text;
    int depth = 0;
    for (const char c : *code) {
      depth += static_cast<int>(c == '(') - static_cast<int>(c == ')');
      ASSERT_GE(depth, 0) << text;
    }
    EXPECT_EQ(depth, 0) << text;
  }
  EXPECT_GT(accepted, 500);
}

TEST(KernelTemplates, AreFoundWithTheirNamespaces) {
  EXPECT_THAT(find_kernel_templates(R"cuda(
# 1 "a{.cu"
    const char* text = R"x(" template <class T> __attribute__((global)) void quoted(); })x";
    template <class T> T host(T) { return '}' + 1'000; }
    extern "C" { __attribute__((global)) void plain(int = {}) {} }
    namespace a::b __attribute__((visibility("default"))) { namespace {
      template <class T, int N = size(T{}), bool = Flag<T>{}>
      static __attribute__((global)) enable_if_t<fits(N)> __attribute__((launch_bounds(64)))
      tile(T* out, void (*done)(int)) noexcept(true) { if (out) {} }
    } }
    template <class T> __attribute__((global)) void last(T);
    template <> __attribute__((global)) void last<int>(int) {}
  )cuda"),
              ElementsAre("a::b::tile<float>", "last<float>"));
}

}  // namespace
}  // namespace fatkernel
