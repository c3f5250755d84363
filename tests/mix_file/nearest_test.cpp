#include <string>
#include <vector>

#include <gtest/gtest.h>

#include "harness/support/text.hpp"

namespace fatkernel {
namespace {

std::string suggest(const std::string& name, const std::vector<std::string>& known) {
  return did_you_mean(name, known);
}

TEST(DidYouMean, ForgivesEachKindOfSlip) {
  for (const char* slip : {"gird", "grd", "griid", "grit", "GRID"}) {
    EXPECT_EQ(suggest(slip, {"block", "grid"}), "; did you mean \"grid\"?") << slip;
  }
}

TEST(DidYouMean, TakesTheFirstOfTheNearest) {
  EXPECT_EQ(suggest("weight", {"heights", "weights", "height"}), "; did you mean \"weights\"?");
}

TEST(DidYouMean, SaysNothingIfNothingIsNear) {
  EXPECT_EQ(suggest("colour", {"block", "grid"}), "");
  EXPECT_EQ(suggest("x", {"y"}), "");
  EXPECT_EQ(suggest("", {"y"}), "");
  EXPECT_EQ(suggest("grid", {}), "");
}

TEST(DidYouMean, GivesUpOnHugeNamesAndLists) {
  const std::string huge(1 << 20, 'a');
  EXPECT_EQ(suggest(huge, {huge}), "");
  std::vector<std::string> known(10'000, std::string(250, 'b'));
  known.emplace_back(251, 'a');
  EXPECT_EQ(suggest(std::string(250, 'a'), known), "");
}

}  // namespace
}  // namespace fatkernel
