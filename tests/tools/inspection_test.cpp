#include "tools/cli/inspection.hpp"

#include <algorithm>

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "tests/support/planning.hpp"

namespace fatkernel::cli {
namespace {

using Json = nlohmann::json;
using testing::ContainsRegex;
using testing::HasSubstr;

class Check : public testing::Test {
 protected:
  Check() {
    costs.kernels = {
        {"light", {.registers = 16}},
        {"heavy", {.registers = 128, .static_shared_bytes = 1000, .no_loop = "it returns early"}},
        {"odd", {.registers = 32}}};
    costs.refused = "odd";
    file.name = "demo";
  }

  void add(const std::string& name, const decltype(Task::work)& work, std::size_t repeats = 1,
           const std::vector<TaskId>& after = {}) {
    Entry& entry = file.entries.emplace_back(Entry{name, 10 + file.entries.size()});
    for (std::size_t i = 0; i < repeats; ++i) {
      entry.tasks.push_back(file.mix.tasks.size());
      file.mix.tasks.push_back(
          {repeats == 1 ? name : fmt::format("{}[{}]", name, i), work, {}, after});
    }
  }

  /// Two levels, of which only the first has anything to fuse.
  void add_every_sort() {
    add("a", KernelLaunch{"light", {8, 2}, {64}}, 2);
    add("b", KernelLaunch{"heavy", {4}, {256}, 24});
    add("c", KernelLaunch{"odd", {1}, {32}}, 1, {0, 1, 2});
    add("d", Fill{});
    add("e", Fill{}, 0);
  }

  [[nodiscard]] Inspection inspection() const {
    return inspect(file.mix, nominal_h100(), costs, [&](const std::string& kernel) {
      const KernelTraits traits = costs.traits(kernel);
      return OwnKernel{{traits.registers - 2, traits.static_shared_bytes},
                       kernel == "odd" ? "it synchronises the whole grid" : ""};
    });
  }
  [[nodiscard]] std::string text() const { return format_inspection(file, inspection()); }
  [[nodiscard]] Json json() const {
    return Json::parse(format_inspection_json(file, inspection()));
  }

  test::FakeCosts costs;
  MixFile file;
};

TEST_F(Check, JsonHasEveryTaskAndEdgeAndCountsOnlyKernelLaunches) {
  add_every_sort();
  const Json report = json();
  ASSERT_EQ(report["tasks"].size(), 5U);
  EXPECT_EQ(report["tasks"][2], Json::parse(R"({"name": "b", "kernel": "heavy", "registers": 126,
      "shared_bytes": 1024, "fusable": true, "reason": ""})"));
  EXPECT_EQ(report["tasks"][3]["fusable"], false);
  EXPECT_EQ(report["tasks"][3]["reason"], "it synchronises the whole grid");
  EXPECT_EQ(report["tasks"][4], Json::parse(R"({"name": "d", "kernel": "", "registers": 0,
      "shared_bytes": 0, "fusable": false, "reason": "it is a fill, not a kernel"})"));
  EXPECT_EQ(report["edges"], Json::parse("[[0, 3], [1, 3], [2, 3]]"));
  EXPECT_EQ(report["launches"], 2);
  EXPECT_EQ(report["groups"][0]["kernels"], Json::parse(R"(["heavy", "light"])"));
}

TEST_F(Check, TextShowsEntriesCostsAloneAndFusedAndReasons) {
  add_every_sort();
  const std::string report = text();
  EXPECT_THAT(report, ContainsRegex("\na +light +10 +2 +8x2 +64\n"));
  EXPECT_THAT(report, ContainsRegex("\nc +odd +12 +1 +1 +32  a \\(2 edges\\), b\n"));
  EXPECT_THAT(report, ContainsRegex("\ne +nothing +14 +0\n"));
  EXPECT_THAT(report, ContainsRegex("\nlight +2 +64 -> 256 +14 -> 128 +0 -> 1024 +32 -> 2\n"));
  EXPECT_THAT(report, ContainsRegex("\nheavy +be persistent +it returns early\n"));
  EXPECT_THAT(report, ContainsRegex("\nodd +be fused +it synchronises the whole grid\n"));
  EXPECT_THAT(report, testing::EndsWith("\ndemo: 5 tasks and 3 edges; on a nominal H100, fat makes "
                                        "2 kernel launches in place of 4\n"));
}

TEST_F(Check, ABlockTooLargeToFuseIsNotFusable) {
  add("a", KernelLaunch{"light", {1}, {1024}}, 2);
  EXPECT_THAT(json()["tasks"][0]["reason"].get<std::string>(), HasSubstr("1024 threads"));
  EXPECT_EQ(json()["launches"], 2);
}

TEST_F(Check, LikeLaunchesAreOneGroup) {
  add("a", KernelLaunch{"light", {1}, {32}}, 2);
  add("b", KernelLaunch{"light", {1}, {32}}, 3, {0});
  const std::vector<FatGroup> groups = inspection().groups;
  ASSERT_EQ(groups.size(), 1U);
  EXPECT_EQ(groups[0].launches, 2U);
  EXPECT_EQ(groups[0].tasks, 5U);
}

TEST_F(Check, TextStaysShortForManyTasksAndManyEntries) {
  add("many", KernelLaunch{"light", {1}, {32}}, 5000);
  EXPECT_LT(std::ranges::count(text(), '\n'), 15);
  for (int i = 0; i < 299; ++i) add("fill", Fill{});
  EXPECT_LT(std::ranges::count(text(), '\n'), 215);
  EXPECT_THAT(text(), HasSubstr("\nand 100 more; --json has them all\n"));
}

TEST_F(Check, NamesMayBeAnyBytesAndAMixMayBeEmpty) {
  EXPECT_EQ(json()["tasks"], Json::array());
  EXPECT_THAT(text(), testing::StartsWith("demo: 0 tasks"));
  add("\"a\xff\033[2J", KernelLaunch{"light", {1}, {32}});
  EXPECT_EQ(json()["tasks"][0]["name"], "\"a\uFFFD\033[2J");
  EXPECT_THAT(text(), HasSubstr(R"("a\xff\x1b[2J)"));
}

}  // namespace
}  // namespace fatkernel::cli
