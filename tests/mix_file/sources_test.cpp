// Names and files, with ready PTX. nvcc_test.cpp has what needs the compiler.
#include "harness/toolchain/nvcc/sources.hpp"

#include <string>
#include <vector>

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "harness/store/files.hpp"
#include "tests/support/scratch_folder.hpp"
#include "tests/support/throws.hpp"

namespace fatkernel {
namespace {

using test::throws;
using testing::ElementsAre;

class ReadySources : public testing::Test {
 protected:
  void add(const std::string& file, const std::vector<std::string>& entries,
           const std::string& variables = "") {
    std::string text = fmt::format(
        "\xEF\xBB\xBF.version 9.0\r\n.target sm_90\r\n.address_size 64\r\n{}", variables);
    for (const std::string& entry : entries)
      text += fmt::format(".entry {}() {{ ret; }}\r\n", entry);
    write_files({{folder.path() / file, text}});
    request.files.emplace_back(file);
  }

  [[nodiscard]] std::string entry(const std::string& name,
                                  std::optional<ModuleId> source = {}) const {
    return Sources(request).kernel({name, source}).place.entry;
  }

  [[nodiscard]] std::string error_for(const std::string& name,
                                      std::optional<ModuleId> source = {}) const {
    try {
      return entry(name, source);
    } catch (const InputError& error) {
      return error.what();
    }
  }

  test::ScratchFolder folder;
  SourceRequest request{.folder = folder.path(), .compute_capability = 90};
};

TEST_F(ReadySources, FindKernelsByEveryKindOfName) {
  add("a.ptx", {"_Z1fPfi", "_Z1fPKd", "_ZN1a1b1gEv", "_ZN1b1gEv", "_Z1tIfLi4EEvv",
                "_ZN12_GLOBAL__N_11hEv", "c", "_Z1ci"});
  EXPECT_EQ(entry("f(float *, int)"), "_Z1fPfi");
  EXPECT_EQ(entry("void f(const double*)"), "_Z1fPKd");
  EXPECT_EQ(entry("_Z1fPKd"), "_Z1fPKd");
  EXPECT_EQ(entry("a::b::g"), "_ZN1a1b1gEv");
  EXPECT_EQ(entry("b::g"), "_ZN1b1gEv");
  EXPECT_EQ(entry("t<float,4>"), "_Z1tIfLi4EEvv");
  EXPECT_EQ(entry("t"), "_Z1tIfLi4EEvv");
  EXPECT_EQ(entry("h"), "_ZN12_GLOBAL__N_11hEv");
  EXPECT_EQ(entry("_ZN14_GLOBAL__N_abc1hEv"), "_ZN12_GLOBAL__N_11hEv") << "from another build";

  const Sources sources(request);
  std::vector<std::string> names;
  for (const SourceKernel& kernel : sources.kernels()) names.push_back(sources.name_of(kernel));
  EXPECT_THAT(names, ElementsAre("f(float*, int)", "f(double const*)", "a::b::g", "b::g",
                                 "t<float, 4>", "h", "c", "c(int)"));
}

TEST_F(ReadySources, NeverChooseBetweenKernelsOfOneName) {
  add("a.ptx", {"_Z1fv", "_Z1gi", "_Z1gd", "c"});
  add("b.ptx", {"_Z1fv", "_Z1ci"});
  EXPECT_EQ(error_for("f"),
            "the kernel name \"f\" is ambiguous: it fits f() in a.ptx, f() in b.ptx; a task's "
            "\"source:\" key picks the file");
  EXPECT_THAT(error_for("_Z1fv"), testing::HasSubstr("ambiguous"));
  EXPECT_THAT(error_for("c"), testing::HasSubstr("ambiguous"));
  EXPECT_THAT(error_for("g"), testing::HasSubstr("g(int) in a.ptx, g(double) in a.ptx; write one"));
  EXPECT_EQ(Sources(request).kernel({"f", 1}).place.module, 1U);
}

TEST_F(ReadySources, SayWhatIsNearAMissingKernel) {
  add("a.ptx", {"_ZN2ns5scaleEi"});
  add("b.ptx", {"other"});
  EXPECT_EQ(error_for("sacle"),
            "there is no kernel \"sacle\" in the sources; did you mean \"scale\"?");
  for (const char* name : {"::scale", "scale(float)", "s::scale"}) {
    EXPECT_THAT(error_for(name), testing::EndsWith("but there is ns::scale(int) in a.ptx"));
  }
  EXPECT_THAT(error_for("scale", 1), testing::HasSubstr("in b.ptx, but there is"));
}

TEST_F(ReadySources, FindOnlyTheUsersVariables) {
  add("a.ptx", {}, R"(.const .f32 weights[3]; .global .u32 _ZN1a1vE; .global .u32 _ZN1b1vE;
      .global .b8 $str[2] = {99}; .global .b8 _ZN11_INTERNAL_a4cuda3std3__48in_placeE[1];
      .shared .u32 tile; .extern .global .u32 elsewhere;)");
  add("b.ptx", {}, ".const .f32 weights[3];");
  const Sources sources(request);
  EXPECT_EQ(sources.variables().size(), 4U);
  EXPECT_EQ(sources.variables_named("weights").size(), 2U);
  EXPECT_EQ(sources.variables_named("b::v").at(0).variable->name, "_ZN1b1vE");
  EXPECT_EQ(sources.variables_named("_ZN1a1vE").at(0).name, "a::v");
  EXPECT_THAT([&] { return sources.variables_named("v"); },
              throws<InputError>("a::v and b::v in a.ptx"));
  EXPECT_THAT([&] { return sources.variables_named("weight"); },
              throws<InputError>("\"weights\"?"));
}

TEST_F(ReadySources, BlameTheFileThatCannotBeUsed) {
  add("a.ptx", {"f"});
  write_files({{folder.path() / "a.cpp", ""},
               {folder.path() / "bad.ptx", "nonsense"},
               {folder.path() / "d.cu/x", ""}});
  const std::pair<std::string, std::string> cases[] = {
      {"none.cu", "No such file"}, {"a.cpp", "must end in"},     {"./a.ptx", "listed twice"},
      {"bad.ptx", "bad.ptx:1"},    {"d.cu", "not a plain file"}, {"a\n.cu", "control character"}};
  for (const auto& [file, cause] : cases) {
    request.files = {"a.ptx", file};
    EXPECT_THAT([&] { return Sources(request); },
                testing::Throws<SourceError>(testing::AllOf(
                    testing::Field(&SourceError::index, 1U),
                    testing::Property(&SourceError::what, testing::HasSubstr(cause)))));
  }
}

}  // namespace
}  // namespace fatkernel
