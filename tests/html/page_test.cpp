#include "harness/report/html/page.hpp"

#include <filesystem>

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include "harness/model/errors.hpp"
#include "harness/report/result_folder.hpp"
#include "tests/support/scratch_folder.hpp"

namespace fatkernel {
namespace {

using Json = nlohmann::json;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::ThrowsMessage;

class Page : public ::testing::Test {
 protected:
  /// A traced mix, and a study with a row of the same names.
  void write(const std::string& name) {
    const Row row{.mix = name,
                  .strategy = "fat",
                  .status = Status::ok,
                  .times = Times{.samples = 5, .gpu_us = {2, 1, 3, 0}, .wall_us = 4}};
    const Trace trace{1, {name}, {{name, {{0, 0, 0, 10}}}}};
    write_results(folder_.path(), {{}, {{"a_study", {row}}, {mixes_table, {row}}}},
                  trace_files(row, trace, false));
  }

  /// Up to where a browser would end the element.
  [[nodiscard]] std::string data() const {
    const std::string page = format_page(folder_.path());
    const std::size_t start = page.find('{', page.find("id=\"data\""));
    return page.substr(start, page.find("</script", start) - start);
  }

  test::ScratchFolder folder_;
};

TEST_F(Page, NoNameLeavesTheData) {
  for (const std::string name : {"</script><b>", "<!--<script>", "{{scripts}}", "\"\\", "é"}) {
    write(name);
    const std::string text = data();
    EXPECT_THAT(text, Not(HasSubstr("<")));
    EXPECT_EQ(Json::parse(text)["tables"][0]["heats"][0]["mix"], name);
    EXPECT_EQ(Json::parse(text)["traces"][0]["kernels"][0], name);
  }
}

TEST_F(Page, BytesThatAreNotUtf8AreSpelledOut) {
  write("a\xff");
  EXPECT_EQ(Json::parse(data())["tables"][0]["heats"][0]["mix"], "a\\xff");
}

TEST_F(Page, AStudyDoesNotTakeTheTraceOfAMix) {
  write("pair");
  const Json tables = Json::parse(data())["tables"];
  EXPECT_EQ(tables[0]["name"], mixes_table);
  EXPECT_TRUE(tables[0]["heats"][0]["rows"][0].contains("trace"));
  EXPECT_FALSE(tables[1]["heats"][0]["rows"][0].contains("trace"));
}

TEST_F(Page, AMissingTraceIsNamed) {
  write("pair");
  std::filesystem::remove(folder_.path() / "traces/pair.fat.warm.json");
  EXPECT_THAT([&] { return data(); }, ThrowsMessage<InputError>(HasSubstr("pair.fat.warm.json")));
}

}  // namespace
}  // namespace fatkernel
