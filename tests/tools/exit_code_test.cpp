#include "tools/common/exit_code.hpp"

#include <gtest/gtest.h>

#include "tests/support/rows.hpp"

namespace fatkernel::frontend {
namespace {

template <class Cause>
int code(const Cause& cause) {
  return static_cast<int>(exit_code_of(cause));
}

TEST(ExitCodes, OneForAnyWrongRowAndTwoIfNothingRan) {
  const Row ok = test::timed_row("m", "serial", 10);
  const Row skipped = test::untimed_row("m", "fat", Status::skipped, "");
  const Row wrong = test::untimed_row("m", "fat", Status::wrong, "");
  EXPECT_EQ(code(Tables{{"mixes", {ok, skipped}}}), 0);
  EXPECT_EQ(code(Tables{{"mixes", {ok}}, {"sweeps", {wrong}}}), 1);
  EXPECT_EQ(code(Tables{{"mixes", {skipped}}}), 2);
}

TEST(ExitCodes, EachKindOfErrorHasItsOwn) {
  EXPECT_EQ(code(WrongResultError("")), 1);
  EXPECT_EQ(code(InputError("")), 2);
  EXPECT_EQ(code(NoGpuError("")), 3);
  EXPECT_EQ(code(CudaError(cudaErrorIllegalAddress, "")), 4);
  EXPECT_EQ(code(FaultError("")), 4);
}

}  // namespace
}  // namespace fatkernel::frontend
