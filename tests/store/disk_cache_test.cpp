#include "harness/store/disk_cache.hpp"

#include <string>
#include <thread>
#include <vector>

#include <gtest/gtest.h>

#include "harness/store/files.hpp"
#include "tests/support/scratch_folder.hpp"

namespace fatkernel {
namespace {

namespace fs = std::filesystem;

class DiskCacheTest : public testing::Test {
 protected:
  [[nodiscard]] fs::path only_entry() const { return fs::directory_iterator(cache.folder)->path(); }

  test::ScratchFolder folder;
  DiskCache cache{folder.path() / "new/cache"};
};

TEST_F(DiskCacheTest, KeepsAnyBytesUnderAnyKey) {
  const std::string bytes("a\n\0\xff", 4);
  cache.store(bytes, bytes);
  cache.store("", "old");
  cache.store("", "");
  EXPECT_EQ(cache.find(bytes), bytes);
  EXPECT_EQ(cache.find(""), "");
  EXPECT_EQ(cache.find("a\n"), std::nullopt);
}

TEST_F(DiskCacheTest, MissesAnEntryThatIsCutOrDamagedAnywhere) {
  cache.store("key", "value");
  const fs::path path = only_entry();
  const std::string whole = read_file(path);
  for (std::size_t i = 0; i < whole.size(); ++i) {
    std::string damaged = whole;
    damaged[i] ^= 1;
    for (const std::string& contents : {damaged, whole.substr(0, i)}) {
      write_files({{path, contents}});
      EXPECT_EQ(cache.find("key"), std::nullopt) << contents;
    }
  }
  cache.store("key", "value");
  EXPECT_EQ(cache.find("key"), "value");
}

TEST_F(DiskCacheTest, MissesTheEntryOfAnotherKeyInItsPlace) {
  cache.store("keys", "value");
  const std::string other = read_file(only_entry());
  fs::remove(only_entry());
  cache.store("key", "value");
  write_files({{only_entry(), other}});
  EXPECT_EQ(cache.find("key"), std::nullopt);
}

TEST_F(DiskCacheTest, KeepsNothingWhereItCannotWrite) {
  write_files({{folder.path() / "new", "a file, which stops even root"}});
  for (const DiskCache& useless : {cache, DiskCache{}}) {
    useless.store("key", "value");
    EXPECT_EQ(useless.find("key"), std::nullopt);
  }
}

TEST_F(DiskCacheTest, AlwaysGivesOneWritersWholeValue) {
  constexpr std::size_t bytes = 20'000;
  std::vector<std::jthread> writers;
  for (const char letter : {'a', 'b', 'c', 'd'}) {
    writers.emplace_back([this, letter] {
      for (int round = 0; round < 25; ++round) {
        cache.store("key", std::string(bytes, letter));
        const std::string found = cache.find("key").value_or("missed");
        EXPECT_TRUE(found == std::string(bytes, found[0]));
      }
    });
  }
  writers.clear();
  EXPECT_EQ(std::distance(fs::directory_iterator(cache.folder), {}), 1);
}

}  // namespace
}  // namespace fatkernel
