#include <gmock/gmock.h>

#include "harness/toolchain/nvcc/nvcc.hpp"
#include "tests/support/scratch_folder.hpp"

namespace fatkernel {
namespace {

TEST(BuildCache, GivesBackTheValueOfTheSameKey) {
  const test::ScratchFolder folder;
  const DiskCache disk{folder.path()};
  store_build(disk, {"a", "b"}, {"", "1:x"});
  EXPECT_EQ(find_build(disk, {"a", "b"}), (BuildTexts{"", "1:x"}));
  EXPECT_EQ(find_build(disk, {"ab", ""}), std::nullopt);
}

}  // namespace
}  // namespace fatkernel
