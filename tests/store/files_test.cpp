#include "harness/store/files.hpp"

#include <filesystem>

#include <gmock/gmock.h>

#include "harness/model/errors.hpp"
#include "tests/support/scratch_folder.hpp"
#include "tests/support/throws.hpp"

namespace fatkernel::test {
namespace {

TEST(WriteFiles, GoesThroughLinksWhetherOrNotTheirFileExists) {
  const ScratchFolder scratch;
  const auto link = scratch.path() / "link";
  std::filesystem::create_symlink("next", link);
  std::filesystem::create_symlink("site/page", scratch.path() / "next");
  for (const char* text : {"first", "second"}) {
    write_files({{link, text}});
    EXPECT_TRUE(is_symlink(link));
    EXPECT_EQ(read_file(scratch.path() / "site/page"), text);
  }
}

TEST(WriteFiles, RefusesALinkToItselfOrToADevice) {
  const ScratchFolder scratch;
  const auto loop = scratch.path() / "loop";
  const auto device = scratch.path() / "device";
  std::filesystem::create_symlink("loop", loop);
  std::filesystem::create_symlink("/dev/null", device);
  EXPECT_THAT([&] { require_writable(loop); }, throws<InputError>("symbolic links"));
  EXPECT_THAT([&] { require_writable(device); }, throws<InputError>("not a plain file"));
}

TEST(WriteFiles, KeepsThePermissionsOfWhatItReplaces) {
  using std::filesystem::perms;
  const ScratchFolder scratch;
  const auto path = scratch.path() / "private";
  write_files({{path, "old"}});
  permissions(path, perms::owner_read | perms::owner_write);
  write_files({{path, "new"}});
  EXPECT_EQ(status(path).permissions(), perms::owner_read | perms::owner_write);
  EXPECT_EQ(read_file(path), "new");
}

}  // namespace
}  // namespace fatkernel::test
