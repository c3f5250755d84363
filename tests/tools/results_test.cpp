#include "tools/common/results.hpp"

#include <gtest/gtest.h>

#include "tests/support/rows.hpp"

namespace fatkernel::frontend {
namespace {

TEST(Conclusion, ARunThatMeasuredNothingDoesNotReplaceEarlierResults) {
  const auto writes = [](const std::vector<Row>& rows, ExitCode code) {
    bool wrote = false;
    EXPECT_EQ(conclude({{"mixes", rows}}, stdout, "", [&] { wrote = true; }), code);
    return wrote;
  };
  const Row skipped = test::untimed_row("m", "fat", Status::skipped, "it needs 99.00 GiB");
  EXPECT_FALSE(writes({skipped}, ExitCode::bad_input));
  EXPECT_TRUE(writes({skipped, test::timed_row("m", "serial", 10)}, ExitCode::success));
  EXPECT_TRUE(writes({test::untimed_row("m", "fat", Status::wrong, "")}, ExitCode::wrong_result));
}

}  // namespace
}  // namespace fatkernel::frontend
