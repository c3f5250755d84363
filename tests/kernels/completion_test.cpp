#include <cmath>

#include <fatkernel/completion.hpp>

#include "tests/support/throws.hpp"

namespace fatkernel::test {
namespace {

TEST(Completion, RefusesAnIntervalThatWouldSpinOrNeverEnd) {
  for (const double seconds : {0.0, -1.0, std::nan(""), HUGE_VAL}) {
    EXPECT_THAT([&] { Completion(Wait::poll, Completion::Seconds(seconds)); },
                throws<std::invalid_argument>("poll interval"));
  }
}

}  // namespace
}  // namespace fatkernel::test
