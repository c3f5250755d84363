#include <random>

#include <gmock/gmock.h>

#include "harness/model/errors.hpp"
#include "harness/ptx/reach.hpp"
#include "harness/splice/splice.hpp"
#include "tests/ptx/kernel_text.hpp"
#include "tests/support/corpus.hpp"
#include "tests/support/throws.hpp"

namespace fatkernel::test {
namespace {

std::string printed(const ptx::Function& function) {
  std::string text;
  for (const ptx::Statement& statement : function.body) text += ptx::print(statement);
  return text;
}

std::string reprinted(const std::string& code) {
  const std::string text = printed(Examined(kernel_text(code)).module.functions.back());
  const std::size_t begin = text.find("[b];\n") + 5;
  return text.substr(begin, text.rfind("  ret;") - begin);
}

TEST(Ptx, ParametersAreLaidOutAsInC) {
  const ptx::Module module = ptx::parse("m", R"(.version 8.5 .target sm_90a, debug .address_size 64
    .entry k(.param .u8 a, .param .align 16 .b8 b[24], .param .u64 .ptr .global .align 4 c,
             .param.f32 d) .maxntid 64, 2 { ret; })");
  EXPECT_EQ(module.version, 85);
  EXPECT_EQ(module.architecture(), 90);
  EXPECT_TRUE(module.is_debug);
  const ptx::Function& entry = module.functions.at(0);
  std::vector<std::size_t> offsets;
  offsets.reserve(entry.parameters.size());
  for (const ptx::Variable& parameter : entry.parameters) offsets.push_back(parameter.offset);
  EXPECT_THAT(offsets, testing::ElementsAre(0, 16, 40, 48));
  EXPECT_EQ(entry.parameter_bytes(), 52);
  EXPECT_EQ(ptx::examine(module, entry).max_threads, 128);
}

TEST(Ptx, AnUnsizedArrayIsAsLongAsItsInitializer) {
  const ptx::Module module = ptx::parse(
      "m",
      kernel_text("",
                  ".const .b32 a[] = {1, 2, 3}, b[][2] = {{1}, {2, 3}}; .extern .shared .b8 c[];"));
  EXPECT_EQ(module.variable("a")->bytes, 12);
  EXPECT_EQ(module.variable("b")->bytes, 16);
  EXPECT_EQ(module.variable("c")->bytes, 0);
}

TEST(Ptx, CommentsStringsAndLocationsHideNothing) {
  EXPECT_EQ(reprinted("/* ret; } */ mov.u32 %r1, 1; // exit; {"), "  mov.u32 %r1, 1;\n");
  EXPECT_EQ(reprinted(R"(.pragma "a;}//\"";)"), "  .pragma \"a;}//\\\"\";\n");
  EXPECT_EQ(reprinted(".loc 1 2 3, function_name $L__s+4, inlined_at 1 5 6 trap;"), "  trap;\n");
}

TEST(Ptx, StatementsKeepTheirMeaningWhenPrinted) {
  EXPECT_EQ(reprinted("@!%p1 ld .global.L2::128B.v2.u32 {%r1,_},[%rd1+-8];"),
            "  @!%p1 ld.global.L2::128B.v2.u32 {%r1, _}, [%rd1+-8];\n");
  EXPECT_EQ(
      reprinted("{.reg.f32 x,y;L:mov.f32 x,1.5e-3;mov.u32 %r1,1<<4;}"),
      "{\n  .reg .f32 x;\n  .reg .f32 y;\nL:\n  mov.f32 x, 1.5e-3;\n  mov.u32 %r1, 1<<4;\n}\n");
}

TEST(Ptx, AFileAsAnEditorSavesItReadsTheSame) {
  const std::string clean = kernel_text("mov.u32 %r1, 1; // gr\xC3\xBC\xC3\x9F");
  std::string saved = "\xEF\xBB\xBF";
  for (const char c : clean) saved += c == '\n' ? std::string("\r\n") : std::string(1, c);
  EXPECT_EQ(printed(Examined(saved + '\0').module.functions[0]),
            printed(Examined(clean).module.functions[0]));
}

TEST(Ptx, ErrorsNameTheLineAndTheCause) {
  const auto parsing = [](const std::string& text) {
    return [text] { ptx::parse("k.ptx", text); };
  };
  EXPECT_THAT(parsing(""), throws<InputError>("k.ptx:1: this is not PTX"));
  EXPECT_THAT(parsing(kernel_text("ld.u32 %r1, [%rd1;")),
              throws<InputError>("k.ptx:12: expected ]"));
  EXPECT_THAT(parsing(kernel_text("{")), throws<InputError>("ends where } should stand"));
  EXPECT_THAT(parsing(kernel_text("/*")),
              throws<InputError>("k.ptx:12: a comment is never closed"));
  EXPECT_THAT(parsing(kernel_text("", ".global .align 3 .b8 x;")),
              throws<InputError>("power of two"));
  EXPECT_THAT(parsing(kernel_text("", ".global .b64 x[99999999][99999999];")),
              throws<InputError>("k.ptx:4: x is larger than 1 TiB"));
  EXPECT_THAT(parsing(kernel_text("", ".entry k() {}")), throws<InputError>("k is defined twice"));
}

class PtxProperties : public testing::Test {
 protected:
  PtxKernels corpus = load_mix_file(corpus_folder() / "fusable.yaml",
                                    {.device = nominal_h100(), .cache = test_cache()})
                          .kernels;
};

TEST_F(PtxProperties, WhatIsPrintedReadsBackTheSame) {
  for (const auto& module : corpus.modules) {
    for (const ptx::Function& function : module->functions) {
      const std::string text = printed(function);
      const ptx::Module again = ptx::parse(
          "again", fmt::format("{}.func f {{{}}}", ptx::print_header("sm_90", 90), text));
      EXPECT_EQ(printed(again.functions.at(0)), text) << function.name;
    }
  }
}

/// Damage may be refused at any stage, but only ever by an InputError or a reason.
TEST_F(PtxProperties, DamagedTextIsRefusedOrSplicedIntoReadablePtx) {
  std::mt19937 random(5);
  int spliced = 0;
  for (int round = 0; round < 300; ++round) {
    std::string text = corpus.modules[random() % corpus.modules.size()]->text;
    const std::size_t at = random() % text.size();
    if (round % 3 == 0) text.erase(at, random() % 20);
    if (round % 3 == 1) text[at] = ";,{}[]()@%.+0 \n"[random() % 15];
    if (round % 3 == 2) text.insert(at, text.substr(random() % text.size(), random() % 40));
    ptx::Module module;
    try {
      module = ptx::parse("damaged", text);
    } catch (const InputError&) {
      continue;
    }
    for (const ptx::Function& function : module.functions) {
      if (!function.is_entry || at < function.begin || at > function.end) continue;
      const ptx::KernelFacts facts = ptx::examine(module, function);
      (void)ptx::find_reach(facts, std::vector(2, ptx::Word::pointer));
      if (!facts.refusal.empty()) continue;
      const ptx::Body body{&facts, 0};
      EXPECT_NO_THROW(ptx::parse("spliced", ptx::splice({&body, 1}, {}, "sm_90", 0))) << round;
      ++spliced;
    }
  }
  EXPECT_GT(spliced, 50);
}

}  // namespace
}  // namespace fatkernel::test
