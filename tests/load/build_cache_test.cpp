#include "harness/load/build_cache.hpp"

#include <chrono>

#include <gmock/gmock.h>

#include "harness/store/files.hpp"
#include "tests/support/scratch_folder.hpp"

namespace fatkernel {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

class BuildCacheTest : public testing::Test {
 protected:
  BuildCacheTest() { write_files({{header, "one"}}); }

  /// As if the build had started this long from now.
  void store(std::chrono::seconds start) const {
    BuildCache(disk).store({"a", "b"}, {"", "1:x"},
                           {std::chrono::system_clock::now() + start, {header}, {rival}});
  }
  [[nodiscard]] bool hits() const { return BuildCache(disk).find({"a", "b"}).has_value(); }

  test::ScratchFolder folder;
  DiskCache disk{folder.path() / "cache"};
  fs::path header = folder.path() / "a.h";
  fs::path rival = folder.path() / "first/a.h";
};

TEST_F(BuildCacheTest, GivesBackTheValueOfTheSameKey) {
  store(5s);
  EXPECT_EQ(BuildCache(disk).find({"a", "b"}), (BuildCache::Texts{"", "1:x"}));
  EXPECT_EQ(BuildCache(disk).find({"ab", ""}), std::nullopt);
}

TEST_F(BuildCacheTest, GoesByContentsAndNotByTimes) {
  store(5s);
  const auto written = fs::last_write_time(header);
  write_files({{header, "two"}});
  fs::last_write_time(header, written);
  EXPECT_FALSE(hits());
  write_files({{header, "one"}});
  EXPECT_TRUE(hits());
  fs::remove(header);
  EXPECT_FALSE(hits());
}

TEST_F(BuildCacheTest, MissesOnceANewFileWouldBeFoundFirst) {
  store(5s);
  write_files({{rival, "one"}});
  EXPECT_FALSE(hits());
}

TEST_F(BuildCacheTest, KeepsNothingIfAFileChangedOrVanishedDuringTheBuild) {
  fs::last_write_time(header, fs::last_write_time(header) - 1h);
  store(-5s);
  EXPECT_FALSE(hits());
  fs::remove(header);
  store(5s);
  EXPECT_FALSE(hits());
}

TEST(MakeRule, IsReadWithItsEscapes) {
  EXPECT_THAT(read_make_rule("all: a.h \\\n b\\ c.h $$d\\#:e.h\n"),
              testing::ElementsAre("a.h", "b c.h", "$d#:e.h"));
}

}  // namespace
}  // namespace fatkernel
