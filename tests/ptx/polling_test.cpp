#include <gmock/gmock.h>

#include "harness/ptx/facts.hpp"
#include "harness/store/files.hpp"

namespace fatkernel::test {
namespace {

TEST(Polling, EveryWayToWaitIsToldFromLoopsThatGetSomewhere) {
  const ptx::Module module = ptx::parse("waits.ptx", read_file(BUILD_DIR "/tests/waits.ptx"));
  std::size_t kernels = 0;
  for (const ptx::Function& entry : module.functions) {
    if (!entry.is_entry) continue;
    const ptx::KernelFacts facts = ptx::examine(module, entry);
    EXPECT_EQ(facts.polls, entry.name.starts_with("waits_")) << entry.name;
    EXPECT_EQ(facts.refusal.empty(), entry.name.starts_with("works_")) << entry.name;
    ++kernels;
  }
  EXPECT_GT(kernels, 20);
}

}  // namespace
}  // namespace fatkernel::test
