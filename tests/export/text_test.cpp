#include "harness/report/export/text.hpp"

#include <cstddef>
#include <random>
#include <set>
#include <string>
#include <vector>

#include <gmock/gmock.h>

namespace fatkernel::exporting {
namespace {

using testing::ElementsAre;

TEST(ExportNames, FitNamesAreKeptEvenIfAnotherWouldBecomeThem) {
  EXPECT_THAT(identifiers({"a-b", "a_b", "a_b_2", "a b", "Q", "std"}, "field"),
              ElementsAre("a_b_3", "a_b", "a_b_2", "a_b_4", "Q", "std"));
}

TEST(ExportNames, KeywordsMacrosAndOtherTextBecomeIdentifiers) {
  EXPECT_THAT(identifiers({"scale<float>", "class", "class_", "errno", "EOF", "Arguments", "__x",
                           "3d", "größe", "光", "影", ""},
                          "field"),
              ElementsAre("scale_float", "class_2", "class_", "errno_", "EOF_", "Arguments_", "x",
                          "field_3d", "gr_e", "field", "field_2", "field_3"));
}

TEST(ExportNames, MarkupFormulasAndLineEndsAreDropped) {
  EXPECT_THAT(identifiers({"</script>", "=a,\"b\"", " -c", "@d\ne", "+f\xff"}, "field"),
              ElementsAre("script", "a_b", "c", "d_e", "f"));
}

TEST(ExportNames, NamespacesAvoidWhatTheHeadersDeclare) {
  EXPECT_EQ(namespace_name("image-pipeline", {}), "image_pipeline");
  EXPECT_EQ(namespace_name("../2d", {}), "mix_2d");
  for (const std::string taken : {"gamma", "std", "main", "new", "size_t", "cudaMalloc"}) {
    EXPECT_EQ(namespace_name(taken, {}), taken + "_mix");
  }
  EXPECT_EQ(namespace_name("blur", {"blur", "blur_mix"}), "blur_mix_mix");
}

TEST(ExportNames, AnyNamesBecomeDistinctIdentifiers) {
  const std::vector<std::string> pieces = {"a", "_", "2", "int", "E", "-", "\xff", "field"};
  std::mt19937 random(1);
  std::vector<std::string> names(2000);
  for (std::string& name : names) {
    for (std::size_t n = random() % 4; n > 0; --n) name += pieces[random() % pieces.size()];
  }
  const std::vector<std::string> result = identifiers(names, "field");
  EXPECT_EQ(std::set(result.begin(), result.end()).size(), names.size());
  EXPECT_THAT(result, testing::Each(testing::MatchesRegex("[A-Za-z](_?[A-Za-z0-9])*_?")));
  EXPECT_THAT(result, testing::Not(testing::Contains("int")));
}

TEST(ExportText, LiteralsEscapeWhatCouldEndThemOrRunOn) {
  using namespace std::string_literals;
  EXPECT_EQ(string_literal("\"\\?\?/\0x\0"
                           "7\xff"s),
            R"("\"\\\?\?/\0x\0007\377")");
  EXPECT_EQ(string_literal("a\nb"), "\"a\\n\"\n    \"b\"");
}

TEST(ExportText, CommentsKeepLettersAndLoseHazards) {
  EXPECT_EQ(inert("größe 光 */"), "größe 光 */");
  EXPECT_EQ(inert("a\r\nb\\"), "a  b ");
  EXPECT_EQ(inert("?\?/"), " ?/");
  EXPECT_EQ(inert(std::string{'\xe2', '\x80', '\xae'}), "   ");  // Reverses the text after it.
  EXPECT_EQ(inert("\xff\xc3"), "  ");
}

TEST(ExportText, ValuesAreNotSearchedForKeys) {
  EXPECT_EQ(fill_in("@a@ and @b@.", {{"a", "@b@"}, {"b", "@"}}), "@b@ and @.");
}

}  // namespace
}  // namespace fatkernel::exporting
