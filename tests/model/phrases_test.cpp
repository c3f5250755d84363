#include <gtest/gtest.h>

#include "harness/support/text.hpp"

namespace fatkernel::test {
namespace {

TEST(Phrases, OnlyOneIsSingular) {
  EXPECT_EQ(counted(0, "task"), "0 tasks");
  EXPECT_EQ(counted(1, "task"), "1 task");
  EXPECT_EQ(counted(1, "branch", "branches"), "1 branch");
  EXPECT_EQ(counted(2, "branch", "branches"), "2 branches");
}

TEST(Phrases, AListThatIsTooLongEndsInACountOfTheRest) {
  EXPECT_EQ(some_of({}, 3), "");
  EXPECT_EQ(some_of({"a", "b", "c"}, 3), "a, b, c");
  EXPECT_EQ(some_of({"a", "b", "c", "d"}, 3), "a, b, and 2 more");
}

}  // namespace
}  // namespace fatkernel::test
