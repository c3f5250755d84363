// A plan of version 1 knows its mix by every edge that `after` states, also the implied ones.
#include "tests/formats/samples.hpp"

namespace fatkernel::test {
namespace {

TEST_F(Version1, APlanForALoopWithWaitsFitsThatLoopAndNoOther) {
  const std::string command = "fatkernel export mixes/loop.yaml --plan plans/loop.json";
  const Outcome outcome = run(command);
  EXPECT_EQ(outcome.exit_code, 0) << outcome.err;
  EXPECT_THAT(run("sed -i 's/, after: .reset.//' mixes/loop.yaml; " + command).err,
              testing::HasSubstr("does not fit loop"));
}

}  // namespace
}  // namespace fatkernel::test
