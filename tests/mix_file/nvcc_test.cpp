// Sources that need the real compiler. Each run of it takes a second, so tests share them.
#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <memory>
#include <string>
#include <vector>

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "harness/store/files.hpp"
#include "harness/store/process.hpp"
#include "harness/store/signals.hpp"
#include "harness/toolchain/nvcc/sources.hpp"
#include "tests/support/scratch_folder.hpp"
#include "tests/support/throws.hpp"

namespace fatkernel {
namespace {

namespace fs = std::filesystem;
using Part = SourceError::Part;
using test::throws;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

class ScopedVariable {
 public:
  ScopedVariable(const char* name, const std::string& value) : name_(name) {
    if (const char* old = std::getenv(name)) before_ = old;
    setenv(name, value.c_str(), 1);
  }
  ~ScopedVariable() { before_ ? setenv(name_, before_->c_str(), 1) : unsetenv(name_); }

 private:
  const char* name_;
  std::optional<std::string> before_;
};

class CompiledSources : public testing::Test {
 protected:
  void write(const fs::path& file, const std::string& text) const {
    write_files({{request.folder / file, text}});
  }
  void add(const fs::path& file, const std::string& text) {
    write(file, text);
    request.files.push_back(file);
  }

  /// Puts a script of that name first on PATH.
  [[nodiscard]] ScopedVariable with_nvcc(const std::string& script) const {
    write("bin/nvcc", fmt::format("#!/bin/sh\n{}\n", script));
    fs::permissions(folder.path() / "bin/nvcc", fs::perms::owner_all);
    return {"PATH", fmt::format("{}/bin:{}", folder.path().string(), std::getenv("PATH"))};
  }

  void expect_error(Part part, std::size_t index,
                    const testing::Matcher<std::string>& message) const {
    EXPECT_THAT(
        [&] { return Sources(request); },
        testing::Throws<SourceError>(AllOf(
            testing::Field(&SourceError::part, part), testing::Field(&SourceError::index, index),
            testing::ResultOf([](const SourceError& error) { return std::string(error.what()); },
                              message))));
  }

  test::ScratchFolder folder;
  SourceRequest request{
      .folder = folder.path(), .compute_capability = 90, .cache = {folder.path() / "cache"}};
};

TEST_F(CompiledSources, InstantiateTemplatesWhereTheyAreDeclared) {
  add("a.cu", R"(#include <cstdio>
    using real = float;
    template <class T, int N = 4> __global__ void scale(T* x) { *x *= N; }
    template <class T> __global__ void both(T* x) { *x = {}; }
    template <class T> __global__ void both(T* x, int) { *x = {}; }
    __device__ int count;
    int main() { std::puts("host"); })");
  add("b.cuh", R"(#pragma once
    struct OnlyHere { int x; };
    template <class T> static __global__ void both(T* x) { *x = {}; }
    namespace ns { namespace { template <int N, bool B> __global__ void tile(int* x) { *x = N; } } })");
  request.wanted = {{"scale<real>"},    {"scale< float,2*2 >"},        {"tile<1<<4, true>"},
                    {"both<OnlyHere>"}, {"both<char>(char*, int)", 0}, {"_Z5scaleIdLi1EEvPT_"}};
  const Sources sources(request);
  std::vector<std::string> found;
  for (const KernelName& name : request.wanted) {
    const KernelPlace& place = sources.kernel(name).place;
    found.push_back(fmt::format("{} {}", place.module, demangle(place.entry).text()));
  }
  EXPECT_THAT(found,
              testing::ElementsAre("0 scale<float, 4>(float*)", "0 scale<float, 4>(float*)",
                                   "1 ns::tile<16, true>(int*)", "1 both<OnlyHere>(OnlyHere*)",
                                   "0 both<char>(char*, int)", "0 scale<double, 1>(double*)"));
  EXPECT_EQ(sources.kernels().size(), 5U);
  EXPECT_EQ(sources.variables().size(), 1U);
  EXPECT_EQ(sources.modules()[0]->variables.size(), 1U);
  EXPECT_EQ(sources.modules()[1]->name, "b.cuh");
}

TEST_F(CompiledSources, ExplainTemplatesThatYieldNoKernel) {
  add("a.cu", "template <class T> __global__ void scale(T* x) {\n *x %= 2; }");
  request.wanted = {{"sacle<int>"}, {"scale"}, {"scale<(1; int x)>"}};
  const Sources sources(request);
  const auto finding = [&](std::size_t i) {
    return [&, i] { return sources.kernel(request.wanted[i]); };
  };
  EXPECT_THAT(finding(0), throws<InputError>("did you mean \"scale<int>\"?"));
  EXPECT_THAT(finding(1),
              throws<InputError>("is a template; name an instance, such as \"scale<float>\""));
  EXPECT_THAT(finding(2), throws<InputError>("only types and constant expressions"));

  request.wanted = {{"scale<int>"}, {"scale<flaot>"}};
  expect_error(Part::wanted, 1,
               HasSubstr("scale<flaot> in a.cu: identifier \"flaot\" is undefined"));
  request.wanted = {{"scale<int>"}, {"scale<float>"}};
  expect_error(Part::file, 0, AllOf(HasSubstr("a.cu(2): error"), HasSubstr("T=float")));
  request.wanted = {{"scale<int>"}, {"scale<int>; int x"}};
  expect_error(Part::wanted, 1, HasSubstr("is not a name"));
}

TEST_F(CompiledSources, ReportTheCompilersFirstMessagesAndLeaveNothingBehind) {
  const TemporaryFolder temporary;
  const ScopedVariable tmpdir("TMPDIR", temporary.path());
  std::string text = "\n";
  for (int i = 0; i < 50; ++i) text += fmt::format("int x{0} = missing{0};\n", i);
  add("größe.cu", text);
  expect_error(Part::file, 0,
               AllOf(HasSubstr("größe.cu(2): error: identifier \"missing0\""),
                     Not(HasSubstr("missing49")), Not(HasSubstr(temporary.path().string()))));
  EXPECT_TRUE(fs::is_empty(temporary.path()));
}

TEST_F(CompiledSources, TakeAwkwardPathsAndFlagsAsTextAndCacheByContents) {
  const std::string awkward = "-a, \"b\" 'c' $(touch ran) `touch ran` ü #\\x;";
  const ScopedVariable tmpdir("TMPDIR", folder.path() / awkward);
  const auto nvcc = with_nvcc(fmt::format(
      "[ $1 = -ptx ] && printf . >> '{}/runs'; exec '{}' \"$@\"", folder.path().string(),
      find_program("nvcc").value_or("/usr/local/cuda/bin/nvcc").string()));
  request.folder /= awkward;
  const fs::path header = fmt::format("../include {}/size.h", awkward);
  write(header, "#define SIZE 3");
  add(awkward + ".cu",
      "\xEF\xBB\xBF#include \"size.h\"\r\n__device__ char text[] = TEXT;\r\n__device__ char "
      "sized[SIZE];\r\n");
  request.nvcc_flags = {fmt::format("-I{}", header.parent_path().string()),
                        "-DTEXT=\"$(touch ran), `touch ran`\"",
                        "-Xcompiler=-DOTHER=;touch${IFS}ran;"};
  const auto expect = [&](std::size_t text_bytes, std::size_t size, std::size_t runs) {
    const Sources sources(request);
    EXPECT_EQ(sources.variables_named("text").at(0).variable->bytes, text_bytes);
    EXPECT_EQ(sources.variables_named("sized").at(0).variable->bytes, size);
    EXPECT_EQ(fs::file_size(folder.path() / "runs"), runs);
  };
  expect(26, 3, 1);
  EXPECT_FALSE(fs::exists(request.folder / "ran"));
  expect(26, 3, 1);
  write(header, "#define SIZE 4");
  expect(26, 4, 2);
  write("size.h", "#define SIZE 5");
  expect(26, 5, 3);
  request.nvcc_flags[1] = "-DTEXT=\"\"";
  expect(1, 5, 4);
  const ScopedVariable appended("NVCC_APPEND_FLAGS", "-lineinfo");
  expect(1, 5, 5);
}

TEST_F(CompiledSources, AreCompiledAgainWheneverThePreprocessorFindsOtherText) {
  add("a.cu", R"(#include "deep/outer.h"
    #if __has_include("tuned.h")
    #define EXTRA 10
    #endif
    #include <iso646.h>
    #ifndef EXTRA
    #define EXTRA 0
    #endif
    __device__ char sized[SIZE + EXTRA];)");
  write("deep/outer.h", "#include \"size.h\"");
  write("include/size.h", "#define SIZE 1");
  request.nvcc_flags = {"-Iinclude"};
  const auto size = [&] { return Sources(request).variables_named("sized").at(0).variable->bytes; };
  EXPECT_EQ(size(), 1);

  const auto written = fs::last_write_time(request.folder / "include/size.h");
  write("include/size.h", "#define SIZE 2");
  fs::last_write_time(request.folder / "include/size.h", written);
  EXPECT_EQ(size(), 2) << "the same size and time";
  write("deep/size.h", "#define SIZE 3");
  EXPECT_EQ(size(), 3) << "beside the header that includes it";
  write("include/iso646.h", "#define EXTRA 20");
  EXPECT_EQ(size(), 23) << "in place of a system header";
  fs::remove(request.folder / "include/iso646.h");
  write("tuned.h", "");
  EXPECT_EQ(size(), 13) << "only asked after";
}

TEST_F(CompiledSources, AreCompiledAgainWhenAMacroInAnInstancesNameChanges) {
  add("a.cu", "#define TILE 8\ntemplate <int N> __global__ void tile() {}");
  request.wanted = {{"tile<TILE>"}};
  const auto entry = [&] { return Sources(request).kernel(request.wanted[0]).place.entry; };
  EXPECT_EQ(entry(), "_Z4tileILi8EEvv");
  write("a.cu", "#define TILE 4\ntemplate <int N> __global__ void tile() {}");
  EXPECT_EQ(entry(), "_Z4tileILi4EEvv");
}

TEST_F(CompiledSources, AreNotKeptIfTheyWereSavedDuringTheBuild) {
  const auto nvcc =
      with_nvcc(fmt::format("[ $1 = -ptx ] && [ -e saved ] && mv saved a.cu; exec '{}' \"$@\"",
                            find_in_toolkit("nvcc").string()));
  const auto size = [&] { return Sources(request).variables().at(0).variable->bytes; };
  add("a.cu", "__device__ char sized[1];");
  write("saved", "__device__ char sized[2];");
  EXPECT_EQ(size(), 2);
  write("a.cu", "__device__ char sized[1];");
  EXPECT_EQ(size(), 1);
}

TEST_F(CompiledSources, AreReadOnceByLoadsThatShareAMemo) {
  add("a.cu", "__device__ char sized[1];");
  request.memo = std::make_shared<BuildMemo>();
  EXPECT_EQ(Sources(request).variables().at(0).variable->bytes, 1);
  write("a.cu", "__device__ char sized[2];");
  EXPECT_EQ(Sources(request).variables().at(0).variable->bytes, 1);
}

TEST_F(CompiledSources, GiveTheSamePtxEachTime) {
  add("a.cu", R"(namespace { __device__ int count; __global__ void hidden() { ++count; } }
    static void* kept = (void*)hidden;)");
  request.nvcc_flags = {"-G"};
  request.cache = {};
  EXPECT_EQ(Sources(request).modules()[0]->text, Sources(request).modules()[0]->text);
}

TEST_F(CompiledSources, TellTheAssemblerWhatNvccWould) {
  add("a.ptx", ".version 8.0\n.target sm_90\n.address_size 64\n");
  const std::pair<std::vector<std::string>, std::vector<std::string>> cases[] = {
      {{"-fmad=false"}, {"--fmad=false"}},
      {{"--fmad=false"}, {"--fmad=false"}},
      {{"--fmad", "false"}, {"--fmad=false"}},
      {{"-fmad false"}, {"--fmad=false"}},
      {{"-fmad=false", "--use_fast_math"}, {"--fmad=false"}},
      {{"-use_fast_math", "-fmad=false"}, {"--fmad=false"}},
      {{"-fmad=false", "-Xptxas", "-O2,-fmad=true"}, {"-O2", "-fmad=true", "--fmad=false"}},
      {{"-fmad=false", "-fmad=true"}, {}},
      {{"--use_fast_math", "-O0", "-lineinfo", "-rdc=true"}, {}},
      {{"-Ofc=max"}, {"--Ofast-compile=max"}},
      {{"-G"}, {"-g", "--dont-merge-basicblocks", "--return-at-end"}},
      {{"-G", "-dopt=on"}, {}}};
  for (const auto& [flags, options] : cases) {
    request.nvcc_flags = flags;
    EXPECT_EQ(Sources(request).ptxas_options(), options) << testing::PrintToString(flags);
  }
  request.nvcc_flags = {"-fmad=no"};
  expect_error(Part::file, 0, HasSubstr("expected true or false"));

  request.nvcc_flags = {};
  add("b.cu", "");
  const ScopedVariable appended("NVCC_APPEND_FLAGS", "-fmad=false -maxrregcount=40");
  EXPECT_THAT(Sources(request).ptxas_options(),
              testing::UnorderedElementsAre("--fmad=false", "--maxrregcount=40"));
}

TEST_F(CompiledSources, HideTheirOwnVariablesInRelocatableDebugBuilds) {
  add("a.cu",
      "template <class T> static __global__ void f(T* x) { *x = 1; }\nstatic __global__ void "
      "g(int) {}\nvoid host() { g<<<1, 1>>>(1); }");
  request.nvcc_flags = {"-G", "-rdc=true", "-O2", "-std=c++20"};
  request.wanted = {{"f<int>"}};
  const Sources sources(request);
  EXPECT_EQ(sources.kernel({"f<int>"}).parameters.at(0).spelling, "int*");
  EXPECT_EQ(sources.kernel({"g"}).parameters.at(0).spelling, "int");
  EXPECT_TRUE(sources.variables().empty());
}

TEST_F(CompiledSources, LeaveNothingBehindWhenInterrupted) {
  const TemporaryFolder temporary;
  const ScopedVariable tmpdir("TMPDIR", temporary.path());
  const auto nvcc =
      with_nvcc("touch \"$TMPDIR/part\"; " + test::signal_to_caller("TERM") + "; sleep 60");
  add("a.cu", "");
  EXPECT_EXIT((handle_requests_to_end(""), Sources{request}), testing::KilledBySignal(SIGTERM), "");
  EXPECT_TRUE(fs::is_empty(temporary.path()));
}

}  // namespace
}  // namespace fatkernel
