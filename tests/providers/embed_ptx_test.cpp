#include <map>
#include <set>
#include <string>
#include <vector>

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "harness/store/files.hpp"
#include "harness/toolchain/providers/ptx_finder.hpp"
#include "harness/toolchain/providers/ptx_outline.hpp"
#include "tests/providers/loaded_library.hpp"
#include "tests/support/scratch_folder.hpp"

namespace fatkernel {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

/// What a library adds to this process's PTX.
std::vector<PtxText> embedded_in(const fs::path& library) {
  const std::size_t before = embedded_ptx().size();
  const auto loaded = test::load_library(library);
  std::vector<PtxText> texts = embedded_ptx();
  texts.erase(texts.begin(), texts.begin() + before);
  return texts;
}

/// A binary's host code holds the name of each of its kernels as a string.
void expect_same_names(const fs::path& library, const PtxText& ptx, std::size_t count) {
  const std::vector<std::string> kernels = outline_of(ptx.name, ptx.text).kernels;
  EXPECT_EQ(kernels.size(), count);
  for (const std::string& kernel : kernels) {
    EXPECT_TRUE(read_file(library).find(kernel + '\0') != std::string::npos) << kernel;
  }
}

/// With only what the library embeds.
FoundPtx find_only_first(const fs::path& library) {
  const LoadedKernel kernel{"_Z10only_firstcPd", 90, {0, 8}, 16, 90, {}, library};
  return find_ptx({&kernel, 1}, {.given = embedded_in(library), .search_binaries = false}).at(0);
}

TEST(EmbedPtx, GivesThePtxOfALibraryThatHasOnlyMachineCode) {
  const std::vector<PtxText> texts = embedded_in(test::fixture("bare"));
  ASSERT_EQ(texts.size(), 1);
  EXPECT_THAT(texts[0].name, HasSubstr("first.cu"));
  expect_same_names(test::fixture("bare"), texts[0], 4);
  EXPECT_EQ(find_only_first(test::fixture("bare")).trouble, "");
}

TEST(EmbedPtx, IsCheckedAgainstCodeThatWasCompiledSeparatelyAndLinked) {
  const fs::path library = test::fixture("separable");
  const LoadedKernel kernel{"reverse", 90, {0}, 8, 90, {}, library};
  const FoundPtx found =
      find_ptx({&kernel, 1}, {.given = embedded_in(library), .search_binaries = false}).at(0);
  EXPECT_EQ(found.trouble, "");
  EXPECT_TRUE(found.module);
}

TEST(EmbedPtx, RecordsTheOptionsOfPtxas) {
  EXPECT_THAT(
      split_ptxas_options(recorded_ptxas_options(embedded_in(test::fixture("unfused")).at(0).text)),
      testing::ElementsAre("--fmad=false"));
  EXPECT_EQ(find_only_first(test::fixture("unfused")).trouble, "");
}

constexpr const char* project = R"(
  cmake_minimum_required(VERSION 3.25)
  project(mine CUDA)
  include("${HELPER}")
  set(CMAKE_UNITY_BUILD ON) # From CMake 3.31, this takes in CUDA files.
  add_library(settings INTERFACE)
  target_include_directories(settings INTERFACE "my headers")
  target_compile_definitions(settings INTERFACE LINKED=2)

  add_library(inner STATIC ../outside/kernel.cu)
  fatkernel_embed_ptx(inner)
  target_link_libraries(inner PUBLIC settings)
  set_target_properties(inner PROPERTIES CUDA_ARCHITECTURES 80-real POSITION_INDEPENDENT_CODE ON)
  target_compile_options(inner PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:-DOWN=3>)

  add_library(outer SHARED one/kernel.cu)
  fatkernel_embed_ptx(outer)
  target_sources(outer PRIVATE two/kernel.cu)
  target_link_libraries(outer PRIVATE inner)
  set_target_properties(outer PROPERTIES CUDA_ARCHITECTURES "75;90a")
  set_source_files_properties(one/kernel.cu PROPERTIES COMPILE_DEFINITIONS OWN=4)
  set_source_files_properties(two/kernel.cu PROPERTIES COMPILE_DEFINITIONS OWN=5)
)";

constexpr const char* source = R"(
  #include "value.h"
  static __global__ void kernel(int* out) { *out = VALUE * 100 + LINKED * 10 + OWN; }
  [[gnu::used]] static void launch() { kernel<<<1, 1>>>(nullptr); }
)";

TEST(EmbedPtx, FollowsAProjectsSettingsAndItsChanges) {
  const test::ScratchFolder folder;
  const fs::path top = folder.path() / "project";
  write_files({{top / "CMakeLists.txt", project},
               {top / "one/kernel.cu", source},
               {top / "two/kernel.cu", source},
               {folder.path() / "outside/kernel.cu", source}});
  std::string command = fmt::format(
      "'{0}' -S project -B build -G '{1}' -DCMAKE_CUDA_COMPILER='{2}' -DHELPER='{3}' && ",
      CMAKE_PROGRAM, CMAKE_GENERATOR, NVCC_PROGRAM, SOURCE_DIR "/cmake/embed_ptx.cmake");
  std::set<std::string> preprocessed;
  for (const int value : {7, 8}) {
    write_files({{top / "my headers/value.h", fmt::format("#define VALUE {}\n", value)}});
    const test::Outcome built = folder.run(command + "'" CMAKE_PROGRAM "' --build build -j2");
    ASSERT_EQ(built.exit_code, 0) << built.out << built.err;
    command.clear();
    preprocessed.insert(
        folder.run("'" NVCC_PROGRAM "' -E build/outer_fatkernel_ptx/*.cu | cksum").out);

    // Under another name, in case the loader has kept the last one.
    const fs::path library = folder.path() / fmt::format("{}.so", value);
    copy_file(folder.path() / "build/libouter.so", library);
    std::map<std::string, std::string> texts;
    for (const PtxText& ptx : embedded_in(library)) {
      const std::string place = fs::path(ptx.name).parent_path().filename();
      texts[place + " " + outline_of(ptx.name, ptx.text).target] = ptx.text;
    }
    const auto stores = [&](const char* where, int own) {
      return testing::Pair(where, HasSubstr(fmt::format(", {}2{};", value, own)));
    };
    EXPECT_THAT(texts, testing::ElementsAre(stores("one sm_75", 4), stores("one sm_90a", 4),
                                            stores("outside sm_80", 3), stores("two sm_75", 5),
                                            stores("two sm_90a", 5)));
  }
  EXPECT_EQ(preprocessed.size(), 2) << "a compiler cache would keep the first PTX";
}

}  // namespace
}  // namespace fatkernel
