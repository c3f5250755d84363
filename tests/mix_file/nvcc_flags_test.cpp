#include "harness/toolchain/nvcc/nvcc_flags.hpp"

#include <string>
#include <vector>

#include <gmock/gmock.h>

#include "harness/store/files.hpp"
#include "harness/toolchain/nvcc/sources.hpp"
#include "tests/support/scratch_folder.hpp"

namespace fatkernel {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Words = std::vector<std::string>;

NvccFlags sorted(const Words& flags) { return sort_flags(flags, "/project", 90); }

TEST(NvccFlags, KeepsOneRealArchitectureThatTheGpuRunsAndReplacesTheRest) {
  const std::pair<Words, std::string> cases[] = {
      {{}, "sm_90"},
      {{"-arch=sm_80"}, "sm_80"},
      {{"--gpu-architecture", "sm_90a"}, "sm_90a"},
      {{"-arch sm_86"}, "sm_86"},
      {{"-arch=sm_100a"}, "sm_90"},
      {{"-arch=sm_60"}, "sm_90"},
      {{"-arch=native"}, "sm_90"},
      {{"-arch=all-major"}, "sm_90"},
      {{"-arch=sm_80;ls"}, "sm_90"},
      {{"-arch=sm_75", "-arch=sm_80"}, "sm_90"},
      {{"-arch=compute_80", "-code=sm_80,sm_86"}, "sm_90"},
      {{"-gencode", "arch=compute_80,code=sm_80", "-gencode=arch=compute_90a,code=sm_90a"},
       "sm_90a"},
      {{"--generate-code=arch=compute_100a,code=[compute_100a,sm_100a]"}, "sm_90"}};
  for (const auto& [flags, architecture] : cases) {
    EXPECT_THAT(sorted(flags).nvcc, ElementsAre("-arch=" + architecture))
        << testing::PrintToString(flags);
  }
  EXPECT_THAT(sort_flags(Words{"-arch=sm_90a"}, "/", 100).nvcc, ElementsAre("-arch=sm_100"));
}

TEST(NvccFlags, TakesALineFromABuild) {
  const NvccFlags flags = sorted({"-forward-unknown-to-host-compiler",
                                  "-DNDEBUG",
                                  "-I../x",
                                  "-isystem",
                                  "/opt/include",
                                  "-O3",
                                  "-std=c++20",
                                  "--use_fast_math",
                                  "-Xcompiler=-fPIC,-fopenmp",
                                  "-Wall",
                                  "-lineinfo",
                                  "-MD",
                                  "-MT",
                                  "a.o",
                                  "-MF",
                                  "a.o.d",
                                  "-x",
                                  "cu",
                                  "-dc",
                                  "-c",
                                  "-t4",
                                  "-lcublas",
                                  "-L",
                                  "/lib",
                                  "-Wl,-rpath,/lib",
                                  "libm.a",
                                  "-Werror",
                                  "all-warnings",
                                  "-march=native"});
  EXPECT_THAT(flags.nvcc, ElementsAre("-O=3", "-std=c++20", "-use_fast_math", "-lineinfo",
                                      "-rdc=true", "-arch=sm_90"));
  EXPECT_THAT(flags.preprocessor,
              ElementsAre("-DNDEBUG", "-I", "/project/../x", "-isystem", "/opt/include", "-fPIC",
                          "-fopenmp", "-march=native"));
}

TEST(NvccFlags, CollectsTheAssemblersOptions) {
  for (const Words& flags : std::vector<Words>{{"-maxrregcount=64"},
                                               {"--maxrregcount", "64"},
                                               {"-Xptxas", "-v,-maxrregcount=64"},
                                               {"--ptxas-options=--maxrregcount,64,--verbose"},
                                               {"-Xptxas=\"-v -maxrregcount 64\""}}) {
    EXPECT_THAT(sorted(flags).ptxas, ElementsAre("--maxrregcount=64")) << flags[0];
  }
  EXPECT_THAT(sorted({"-Xptxas", "-O2,-dlcm=cg"}).ptxas, ElementsAre("-O2", "-dlcm=cg"));
}

TEST(NvccFlags, SplitsMacrosAtCommasOnlyWhereNvccWouldMakeSenseOfThem) {
  EXPECT_THAT(
      sorted({"-DA=1,B", "-DC=f(1,2)", "-DD=a\\,b", "-D", "E=\"a,b\"", "-DF=1,2"}).preprocessor,
      ElementsAre("-DA=1", "-DB", "-DC=f(1,2)", "-DD=a,b", "-DE=\"a,b\"", "-DF=1,2"));
}

TEST(NvccFlags, RefusesByNameAndPlace) {
  const std::pair<std::string, std::string> cases[] = {
      {"-o", "changes what nvcc makes"},
      {"-cubin", "changes what nvcc makes"},
      {"-dlto", "changes what nvcc makes"},
      {"-lto", "changes what nvcc makes"},
      {"--options-file=a.rsp", "list them here"},
      {"-Xcompiler=@a.rsp", "cannot be checked"},
      {"--use-fast-math", "did you mean \"--use_fast_math\"?"},
      {"b.cu", "not an option"},
      {"", "not an option"},
      {"-I", "needs a value"},
      {"-DA=1\n", "line break"},
      {"-std=c++17;true", "may hold only"},
      {"-ccbin=$(true)", "may hold only"},
      {"-maxrregcount=many", "whole number"},
      {"-Xptxas=`true`", "not a list of options"},
      {"-Xptxas=-arch=sm_80", "fatkernel chooses"}};
  for (const auto& [flag, cause] : cases) {
    try {
      sorted({"-I", "x", flag});
      ADD_FAILURE() << flag;
    } catch (const SourceError& error) {
      EXPECT_THAT(error.what(), HasSubstr(cause));
      EXPECT_EQ(error.part, SourceError::Part::flag);
      EXPECT_EQ(error.index, 2U);
    }
  }
}

TEST(NvccFlags, RebasesRelativePaths) {
  const test::ScratchFolder folder;
  write_files({{folder.path() / "config.h", ""}});
  const Words flags{"-Iinc", "-I/opt", "-include", "config.h", "-include=cstdio", "-D", "A"};
  EXPECT_EQ(rebase_flags(flags, folder.path(), folder.path() / "."), flags);
  EXPECT_THAT(rebase_flags(flags, folder.path(), folder.path() / "mixes"),
              ElementsAre("-I", "../inc", "-I", "/opt", "-include", "../config.h", "-include",
                          "cstdio", "-D", "A"));
}

}  // namespace
}  // namespace fatkernel
