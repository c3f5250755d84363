// Modules of which a mix uses only a part.
#include <gmock/gmock.h>

#include "harness/fuse/lone.hpp"

namespace fatkernel::test {
namespace {

constexpr const char* many_entries = R"(.version 8.0 .target sm_90 .address_size 64
.entry declared();
.entry unused_too() { ret; }
.entry unused() { ret; }
.entry child() { ret; }
.entry declared() { .reg .b64 %a; mov.u64 %a, child; ret; }
.entry wanted() { ret; }
)";

TEST(UnusedKernels, AreCutUnlessWhatStaysNamesThem) {
  const ptx::Module module = ptx::parse("m", many_entries);
  const ptx::KernelFacts facts = ptx::examine(module, *module.function("wanted"));
  const ptx::LoneKernel kernels[] = {{&facts}};
  const ptx::Module home = ptx::parse("home", ptx::print_home(module, "sm_90", kernels));
  std::vector<std::string> defined;
  for (const ptx::Function& function : home.functions) {
    if (function.is_defined) defined.push_back(function.name);
  }
  EXPECT_THAT(defined, testing::ElementsAre("declared", "child", "wanted"));
}

TEST(UnusedKernels, MayBeRenamedOrRemovedInACopyOfTheirModule) {
  const ptx::Module module = ptx::parse("m", many_entries);
  ptx::Module copy = module;
  copy.functions[1].name = "renamed";
  EXPECT_EQ(copy.function("renamed"), &copy.functions[1]);
  copy.functions.erase(copy.functions.begin());
  EXPECT_EQ(copy.function("wanted"), &copy.functions.back());
  EXPECT_EQ(copy.function("declared"), nullptr);
  EXPECT_EQ(module.function("unused_too"), &module.functions[1]);
  EXPECT_EQ(module.function("renamed"), nullptr);
}

}  // namespace
}  // namespace fatkernel::test
