#include "harness/model/errors.hpp"
#include "tests/support/throws.hpp"
#include "tools/cli/loaded_mix.hpp"

namespace fatkernel::cli {
namespace {

using testing::ElementsAre;
using Texts = std::vector<std::string>;

Texts labels(const Texts& sweeps) {
  Texts result;
  for (const Point& point : sweep_points({}, sweeps)) result.push_back(point.label);
  return result;
}

TEST(Set, KeepsExpressionsWholeAndTheLastValueOfAName) {
  EXPECT_EQ(parse_settings(Texts{"n=1", " m = min(2, 3) ", "n=4"}),
            (Params{{"m", "min(2, 3)"}, {"n", "4"}}));
}

TEST(Set, NeedsANameAndAValue) {
  for (const std::string text : {"", "n", "n=", "=4", " = "}) {
    EXPECT_THAT([&] { parse_settings(Texts{text}); }, test::throws<InputError>("NAME=VALUE"));
  }
}

TEST(Sweep, SeveralMakeAGridOnTopOfTheSettings) {
  EXPECT_THAT(labels({}), ElementsAre(""));
  EXPECT_THAT(labels({"n=1, 2", "m=min(3,4),5"}),
              ElementsAre("n=1 m=min(3,4)", "n=1 m=5", "n=2 m=min(3,4)", "n=2 m=5"));
  EXPECT_EQ(sweep_points({{"k", "7"}}, Texts{"n=1,2"}).back().params,
            (Params{{"k", "7"}, {"n", "2"}}));
}

TEST(Sweep, SaysWhatIsWrong) {
  const std::vector<std::pair<Texts, std::string>> cases = {
      {{"n"}, "--sweep n: write it as NAME=VALUE,VALUE"},
      {{"n="}, "write it as"},
      {{"n=1,,2"}, "a value is missing"},
      {{"n=1,2,"}, "a value is missing"},
      {{"n=1,2,1"}, "1 is there twice"},
      {{"n=1 2"}, "no spaces"},
      {{"n=1", "n=2"}, "--sweep n=2: another --sweep or a --set"},
      {{"k=1"}, "another --sweep or a --set"}};
  for (const auto& bad : cases) {
    EXPECT_THAT(([&] { sweep_points({{"k", "7"}}, bad.first); }),
                test::throws<InputError>(bad.second));
  }
}

TEST(Sweep, HasAtMost256Points) {
  Texts sweeps = {"a=1,2,3,4", "b=1,2,3,4", "c=1,2,3,4", "d=1,2,3,4"};
  EXPECT_EQ(labels(sweeps).size(), 256U);
  sweeps.back() += ",5";
  EXPECT_THAT([&] { labels(sweeps); },
              test::throws<InputError>("320 points, and the limit is 256"));
}

}  // namespace
}  // namespace fatkernel::cli
