#include "harness/report/text.hpp"

#include <gmock/gmock.h>

#include "harness/report/result_folder.hpp"
#include "harness/report/terminal.hpp"
#include "tests/support/rows.hpp"

namespace fatkernel::test {
namespace {

using namespace std::string_view_literals;

TEST(Text, ControlCharactersAndBrokenUtf8AreSpelledOut) {
  EXPECT_EQ(printable("größe 混合"), "größe 混合");
  EXPECT_EQ(printable("a\0\n\033[2J\xc2\x9b\xff\xe6\xb7"sv),
            R"(a\x00\x0a\x1b[2J\xc2\x9b\xff\xe6\xb7)");
  EXPECT_EQ(printable_lines("a\n\tz\r"), "a\n\tz\\x0d");
}

TEST(Text, ColumnsAlignByTheirWidthOnATerminal) {
  EXPECT_EQ(align({{"混合", "1", "x"}, {"e\u0301", "22", "y"}, {"abc", "", ""}}, 1),
            "混合   1  x\ne\u0301     22  y\nabc\n");
}

TEST(Text, AFileNameStaysInItsFolderAndWithinTheLimit) {
  EXPECT_EQ(file_name_of("my größe.v2"), "my größe.v2");
  EXPECT_EQ(file_name_of("../a:b\n\xff"), "_._a_b__");
  EXPECT_EQ(file_name_of("-rf"), "_rf");
  EXPECT_EQ(file_name_of(""), "_");
  EXPECT_EQ(file_name_of(std::string(119, 'a') + "ö"), std::string(119, 'a'));
}

TEST(Text, AMixOfAnyNameCanBeShownAndStored) {
  const Row row = timed_row("../\033\xff", "fat", 10);
  EXPECT_THAT(format_tables({{mixes_table, {row}}}),
              testing::HasSubstr(R"(../\x1b\xff: fat takes)"));
  EXPECT_EQ(trace_files(row, {}, false).at(0).path, "traces/_.___.fat.warm.json");
}

}  // namespace
}  // namespace fatkernel::test
