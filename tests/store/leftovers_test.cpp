
#include <chrono>
#include <fstream>

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "harness/model/errors.hpp"
#include "harness/store/files.hpp"
#include "tests/store/mishaps.hpp"
#include "tests/support/replaced.hpp"
#include "tests/support/scratch_folder.hpp"
#include "tests/support/throws.hpp"

namespace fatkernel::test {
namespace {

TEST(Leftovers, AreOnlyWhatAnEndedProcessLeft) {
  const ScratchFolder scratch;
  const auto make = [&](const std::string& name, int age_hours) {
    const std::filesystem::path path = scratch.path() / name;
    std::ofstream(path) << name;
    last_write_time(path, last_write_time(path) - std::chrono::hours(age_hours));
    return name;
  };
  const std::string running = temporary_prefix();
  const std::string ended = replaced(running, fmt::format("-{}-", getpid()), "-2000000000-");
  const std::string elsewhere = "fatkernel-0123456789abcdef-2000000000-";
  const std::set<std::string> kept = {make(running + "a", 25),
                                      make(elsewhere + "b", 23),
                                      make("fatkernel-backup", 25),
                                      make("fatkernel-2026-12-1", 25),
                                      make("fatkernel-0123456789abcdef-copy", 25),
                                      make("my " + ended, 25)};
  make('.' + ended + "0.part", 0);
  make(elsewhere + "c", 25);
  std::filesystem::create_directories(scratch.path() / (ended + "folder/inner"));
  remove_leftovers(scratch.path());
  EXPECT_EQ(names_in(scratch.path()), kept);
}

TEST(Drafts, DoNotLimitTheLengthOfAName) {
  const ScratchFolder scratch;
  const std::filesystem::path longest = scratch.path() / std::string(255, 'n');
  write_files({{longest, "old"}});
  const std::vector<File> files = {{longest, "new"}, {longest.string() + 'n', ""}};
  EXPECT_THAT([&] { write_files(files); }, throws<InputError>("File name too long"));
  EXPECT_EQ(read_file(longest), "old");
}

}  // namespace
}  // namespace fatkernel::test
