#include <cstdlib>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "harness/model/errors.hpp"
#include "harness/store/elf_file.hpp"
#include "harness/store/files.hpp"
#include "harness/store/process.hpp"
#include "harness/toolchain/providers/ptx_finder.hpp"
#include "tests/providers/loaded_library.hpp"
#include "tests/support/replaced.hpp"
#include "tests/support/scratch_folder.hpp"

namespace fatkernel {
namespace {

namespace fs = std::filesystem;
using test::fixture;
using testing::AllOf;
using testing::HasSubstr;

LoadedKernel only_first(int architecture = 90) {
  return {"_Z10only_firstcPd", architecture, {0, 8}, 16};
}
LoadedKernel namesake() { return {"_Z8namesakePf", 90, {0}, 8}; }
/// The one of second.cu.
LoadedKernel second_namesake(const fs::path& binary) {
  return {"_Z8namesakePf", 90, {0}, 8, 90, {"_Z10everywhereIfEvPT_i", "_Z8namesakePf"}, binary};
}
LoadedKernel everywhere() { return {"_Z10everywhereIfEvPT_i", 90, {0, 8}, 12}; }

fs::path installed_cuobjdump() {
  try {
    return find_in_toolkit("cuobjdump");
  } catch (const InputError&) {
    return {};
  }
}

class BinarySearch : public testing::Test {
 protected:
  void TearDown() override { setenv("PATH", search_path.c_str(), 1); }

  [[nodiscard]] FoundPtx find(const LoadedKernel& kernel, std::vector<fs::path> binaries) const {
    return find_ptx({&kernel, 1}, {given, std::move(binaries), cache, search, driver_is_toolkits})
        .at(0);
  }

  /// Puts a script first on PATH.
  void use_as_cuobjdump(const std::string& commands) const {
    const fs::path script = folder.path() / "cuobjdump";
    write_files({{script, "#!/bin/sh\n" + commands + "\n"}});
    permissions(script, fs::perms::owner_all);
    setenv("PATH", fmt::format("{}:{}", folder.path().string(), search_path).c_str(), 1);
  }

  const std::string search_path = std::getenv("PATH");
  const std::string real = installed_cuobjdump();
  test::ScratchFolder folder;
  DiskCache cache{folder.path() / "cache"};
  std::vector<PtxText> given;
  bool search = true;
  bool driver_is_toolkits = true;
};

class WithCuobjdump : public BinarySearch {
 protected:
  void SetUp() override {
    if (real.empty()) GTEST_SKIP() << "cuobjdump is not installed";
    use_as_cuobjdump(fmt::format("printf . >>'{}'; exec '{}' \"$@\"", log.string(), real));
  }

  /// Whether it has run since the last call.
  [[nodiscard]] bool has_run() const { return fs::remove(log); }

  const fs::path log = folder.path() / "log";
};

TEST_F(BinarySearch, SaysWhatToDoWithoutCuobjdump) {
  setenv("PATH", "", 1);
  if (!installed_cuobjdump().empty()) GTEST_SKIP() << "the toolkit has its own cuobjdump";
  EXPECT_THAT(find(only_first(), {fixture("whole")}).trouble,
              AllOf(HasSubstr("no cuobjdump"), HasSubstr("fatkernel_embed_ptx"),
                    HasSubstr("ptx_files"), HasSubstr("cuBLAS")));
  EXPECT_THAT(find(only_first(), {"/bin/sh"}).trouble, HasSubstr("no PTX for it was found; "));
}

TEST_F(BinarySearch, ReportsAFailingCuobjdump) {
  use_as_cuobjdump("echo; echo 'out of luck'; exit 1");
  EXPECT_THAT(find(only_first(), {fixture("whole")}).trouble,
              HasSubstr("cannot be searched (cuobjdump failed: out of luck)"));
}

TEST_F(WithCuobjdump, FindsThePtxOfTheKernelsArchitecture) {
  for (const int architecture : {80, 90}) {
    const FoundPtx found = find(only_first(architecture), {"/bin/sh", fixture("whole")});
    ASSERT_EQ(found.trouble, "");
    EXPECT_EQ(found.module->architecture(), architecture);
    EXPECT_NE(found.module->function(only_first().symbol), nullptr);
  }
  EXPECT_THAT(find(only_first(120), {fixture("whole")}).trouble,
              HasSubstr("-gencode arch=compute_120,code=compute_120"));
  EXPECT_THAT(find({"gemm", 90}, {fixture("whole")}).trouble, HasSubstr("need no mending"));
}

TEST_F(WithCuobjdump, TellsATemplatesCopiesFromNamesakes) {
  EXPECT_EQ(find(everywhere(), {fixture("whole")}).trouble, "");
  EXPECT_THAT(find(namesake(), {fixture("whole")}).trouble,
              AllOf(HasSubstr("ambiguous"), HasSubstr("libptx_fixture_whole.so (PTX file")));
}

TEST_F(WithCuobjdump, SaysThatABinaryHasNoPtx) {
  EXPECT_THAT(find(only_first(), {fixture("bare")}).trouble,
              AllOf(HasSubstr("libptx_fixture_bare.so was built without PTX"),
                    HasSubstr("-gencode arch=compute_90,code=compute_90")));
}

TEST_F(WithCuobjdump, DoesNotLendOneFilesPtxToAnothersCubin) {
  const auto is_ambiguous = AllOf(HasSubstr("ambiguous"), HasSubstr("built without PTX"));
  EXPECT_THAT(find(namesake(), {fixture("halves")}).trouble, is_ambiguous);
  EXPECT_THAT(find(only_first(), {fixture("whole"), fixture("bare")}).trouble, is_ambiguous);
}

TEST_F(WithCuobjdump, TellsNamesakesApartByTheirModulesOtherKernels) {
  const FoundPtx first = find(only_first(), {fixture("whole")});
  ASSERT_EQ(first.trouble, "");
  given = {{"first.ptx", first.module->text}};
  const FoundPtx found = find(second_namesake(fixture("whole")), {});
  ASSERT_EQ(found.trouble, "");
  EXPECT_EQ(found.module->function(only_first().symbol), nullptr);

  search = false;
  EXPECT_THAT(find(second_namesake(fixture("whole")), {}).trouble,
              HasSubstr("first.ptx does not give the machine code"));
  EXPECT_THAT(find(namesake(), {fixture("whole")}).trouble, HasSubstr("ambiguous"));
}

TEST_F(WithCuobjdump, ChecksGivenPtxAgainstTheMachineCode) {
  const std::string text = find(only_first(), {fixture("whole")}).module->text;
  search = false;
  for (const char* name : {"bare", "packed", "unfused"}) {
    SCOPED_TRACE(name);
    given = {{"stale.ptx", test::replaced(text, "add.f64", "sub.f64")}};
    EXPECT_THAT(find(only_first(), {fixture(name)}).trouble, HasSubstr("that PTX is stale"));
    given.push_back({"fresh.ptx", text});
    const FoundPtx found = find(only_first(), {fixture(name)});
    ASSERT_EQ(found.trouble, "");
    EXPECT_EQ(found.module->name, "fresh.ptx");
    EXPECT_EQ(find(everywhere(), {fixture(name)}).trouble, "");
  }
}

TEST_F(WithCuobjdump, SeesAStaleStringThoughTheInstructionsAreTheSame) {
  const std::string text = find(only_first(), {fixture("whole")}).module->text;
  given = {{"stale.ptx", test::replaced(text, "{100, 111,", "{103, 111,")}};
  EXPECT_THAT(find(everywhere(), {fixture("bare")}).trouble, HasSubstr("that PTX is stale"));
}

TEST_F(WithCuobjdump, SeesAStaleTileSizeAndStaleLaunchBounds) {
  const LoadedKernel reverse{"reverse", 90, {0}, 8};
  const std::string text = find(reverse, {fixture("tiles")}).module->text;
  search = false;
  for (const auto& [fresh, stale] :
       {std::pair("[4096]", "[128]"), {"maxntid 512", "maxntid 384"}}) {
    given = {{"stale.ptx", test::replaced(text, fresh, stale)}};
    EXPECT_THAT(find(reverse, {fixture("tiles")}).trouble, HasSubstr("that PTX is stale")) << stale;
  }
  given = {{"fresh.ptx", text}};
  EXPECT_EQ(find(reverse, {fixture("tiles")}).trouble, "");
}

TEST_F(WithCuobjdump, NeedsNoCuobjdumpForPtxThatIsGivenAndRight) {
  given = {{"given", find(only_first(), {fixture("whole")}).module->text}};
  cache = {};
  EXPECT_TRUE(has_run());
  EXPECT_EQ(find(only_first(), {fixture("whole")}).trouble, "");
  EXPECT_FALSE(has_run());
  EXPECT_EQ(find(only_first(80), {fixture("whole")}).trouble, "");
  EXPECT_TRUE(has_run());
}

TEST_F(WithCuobjdump, RefusesGenericPtxForAFamilysCode) {
  EXPECT_THAT(find(only_first(100), {fixture("family")}).trouble,
              HasSubstr("-gencode arch=compute_100f,code=compute_100f"));
  LoadedKernel from_ptx = only_first(100);
  from_ptx.binary_architecture = 120;
  const FoundPtx generic = find(from_ptx, {fixture("family")});
  ASSERT_EQ(generic.trouble, "");
  given = {{"generic.ptx", generic.module->text}};
  EXPECT_THAT(find(only_first(100), {fixture("family")}).trouble,
              HasSubstr("built for compute_100f, but generic.ptx is PTX for sm_100"));
}

TEST_F(WithCuobjdump, SaysHowTheRunningCodeWasMade) {
  EXPECT_EQ(find(only_first(), {fixture("whole")}).build, OriginalBuild({90, {}, true}));
  EXPECT_THAT(find(only_first(), {fixture("unfused")}).build->ptxas_options,
              testing::ElementsAre(testing::EndsWith("-fmad=false")));
  LoadedKernel by_driver = only_first(80);
  by_driver.binary_architecture = 90;
  EXPECT_EQ(find(by_driver, {fixture("older")}).build, OriginalBuild({90, {}, true}));
  driver_is_toolkits = false;
  EXPECT_EQ(find(by_driver, {fixture("older")}).build, OriginalBuild({90, {}, false}));
}

TEST_F(WithCuobjdump, SeesARebuildOfTheSameSizeAndTime) {
  const fs::path binary = folder.path() / "program";
  const auto stamp = last_write_time(fixture("whole"));
  for (const char* name : {"packed", "older"}) {
    std::string contents = read_file(fixture(name));
    contents.resize(4 << 20);
    write_files({{binary, contents}});
    last_write_time(binary, stamp);
    EXPECT_EQ(find(only_first(90), {binary}).module != nullptr, name == std::string("packed"));
  }
}

TEST_F(WithCuobjdump, TrustsNothingIfSomeBinaryCannotBeSearched) {
  const std::string whole = read_file(fixture("whole"));
  std::string damaged = whole;
  damaged[ElfFile(fixture("whole")).section(".nv_fatbin")->sh_offset] ^= 1;
  write_files({{folder.path() / "cut", whole.substr(0, whole.size() / 2)},
               {folder.path() / "damaged", damaged}});
  for (const std::string name : {"cut", "damaged", "missing"}) {
    EXPECT_THAT(find(only_first(), {fixture("whole"), folder.path() / name}).trouble,
                HasSubstr(name + ", which cannot be searched"));
  }
}

TEST_F(WithCuobjdump, TrustsNothingIfOutputIsLost) {
  for (const char* filter : {"head -n 3", "sed '9s/^/cuobjdump warning/'"}) {
    use_as_cuobjdump(fmt::format("'{}' \"$@\" | {}", real, filter));
    EXPECT_THAT(find(only_first(), {fixture("whole")}).trouble, HasSubstr("cannot be searched"));
  }
}

TEST_F(WithCuobjdump, ReadsMegabytesOfOutput) {
  use_as_cuobjdump(fmt::format("yes | head -c 3000000; exec '{}' \"$@\"", real));
  EXPECT_EQ(find(only_first(), {fixture("whole")}).trouble, "");
}

TEST_F(WithCuobjdump, StartsNoProcessWithAWarmCacheUntilTheBinaryChanges) {
  const fs::path binary = folder.path() / "my program";
  copy_file(fixture("whole"), binary);
  const FoundPtx cold = find(only_first(), {binary, "/bin/sh"});
  EXPECT_THAT(find(namesake(), {binary}).trouble, HasSubstr("ambiguous"));
  EXPECT_TRUE(has_run());
  const FoundPtx warm = find(only_first(), {binary, "/bin/sh"});
  EXPECT_THAT(find(namesake(), {binary}).trouble, HasSubstr("ambiguous"));
  EXPECT_FALSE(has_run());
  ASSERT_TRUE(cold.module && warm.module);
  EXPECT_EQ(warm.module->text, cold.module->text);

  copy_file(fixture("halves"), binary, fs::copy_options::overwrite_existing);
  for (const bool is_cold : {true, false}) {
    EXPECT_THAT(find(namesake(), {binary}).trouble, HasSubstr("built without PTX"));
    EXPECT_EQ(has_run(), is_cold);
  }
}

TEST_F(WithCuobjdump, CopesWithoutAnyOneEntryOfTheCache) {
  ASSERT_EQ(find(everywhere(), {fixture("whole")}).trouble, "");
  const std::vector<fs::path> entries(fs::directory_iterator(cache.folder), {});
  EXPECT_GE(entries.size(), 2);
  for (const fs::path& entry : entries) {
    fs::remove(entry);
    EXPECT_EQ(find(everywhere(), {fixture("whole")}).trouble, "");
  }
}

TEST_F(WithCuobjdump, ServesSeveralThreads) {
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] { EXPECT_EQ(find(everywhere(), {fixture("whole")}).trouble, ""); });
  }
}

}  // namespace
}  // namespace fatkernel
