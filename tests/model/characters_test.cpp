#include <string>
#include <string_view>

#include <gtest/gtest.h>

#include "harness/support/text.hpp"

namespace fatkernel::test {
namespace {

TEST(Characters, TheFirstAndLastCodeOfEachLengthAreRead) {
  const struct {
    std::string_view text;
    char32_t code;
  } cases[] = {{{"\0", 1}, 0},
               {"\x7F", 0x7F},
               {"\xC2\x80", 0x80},
               {"\xDF\xBF", 0x7FF},
               {"\xE0\xA0\x80", 0x800},
               {"\xEF\xBF\xBF", 0xFFFF},
               {"\xF0\x90\x80\x80", 0x10000},
               {"\xF4\x8F\xBF\xBF", 0x10FFFF}};
  for (const auto& [text, code] : cases) {
    const CodePoint read = first_code_point(std::string(text) + "rest").value();
    EXPECT_TRUE(read.code == code) << unsigned{code};
    EXPECT_EQ(read.bytes, text.size());
    EXPECT_TRUE(is_utf8(text));
  }
}

TEST(Characters, WhatIsCutShortOverlongASurrogateOrTooLargeIsNotUtf8) {
  for (const std::string text :
       {"\x80", "\xC2", "\xE2\x82", "\xC2z", "\xC1\xBF", "\xE0\x9F\xBF", "\xF0\x8F\xBF\xBF",
        "\xED\xA0\x80", "\xED\xBF\xBF", "\xF4\x90\x80\x80", "\xF8\x88\x80\x80\x80", "\xFF"}) {
    EXPECT_FALSE(first_code_point(text)) << testing::PrintToString(text);
    EXPECT_FALSE(is_utf8("fine " + text)) << testing::PrintToString(text);
  }
}

TEST(Characters, AnEmptyTextIsUtf8ButHasNoCharacter) {
  EXPECT_TRUE(is_utf8(""));
  EXPECT_FALSE(first_code_point(""));
}

}  // namespace
}  // namespace fatkernel::test
