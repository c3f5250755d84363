// Modules of which a mix uses only a part.
#include <gmock/gmock.h>

#include "harness/splice/standalone.hpp"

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
  const ptx::StandaloneKernel kernels[] = {{&facts}};
  const ptx::Module home = ptx::parse("home", ptx::print_home(module, "sm_90", kernels, true));
  std::vector<std::string> defined;
  for (const ptx::Function& function : home.functions) {
    if (function.is_defined) defined.push_back(function.name);
  }
  EXPECT_THAT(defined, testing::ElementsAre("declared", "child", "wanted"));
}

}  // namespace
}  // namespace fatkernel::test
