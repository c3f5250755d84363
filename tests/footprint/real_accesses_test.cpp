// Footprints against true accesses, and what the GPU's half of that needs.
#include <set>
#include <string>

#include <gmock/gmock.h>

#include "tests/footprint/logging.hpp"

namespace fatkernel::test {
namespace {

constexpr std::uint64_t far_apart[] = {1ULL << 40, 2ULL << 40, 3ULL << 40};

class RandomFootprints : public testing::TestWithParam<unsigned> {};

TEST_P(RandomFootprints, HoldEveryAccessAndAreExactWithoutLoadedData) {
  constexpr unsigned seeds = 150;
  std::size_t bounded_but_unsure = 0;
  for (unsigned seed = seeds * GetParam(); seed < seeds * (GetParam() + 1); ++seed) {
    const RandomKernel kernel(seed);
    const Footprint footprint =
        kernel.footprint(ptx::parse("random.ptx", RandomKernel::header + kernel.text()));
    ASSERT_EQ(
        first_mismatch(footprint, kernel.launch().grid, far_apart, kernel.accesses(far_apart)), "")
        << kernel.text();
    ASSERT_TRUE(kernel.uses_data() || is_exact(footprint)) << kernel.text();
    if (!is_exact(footprint) && !footprint.reads_elsewhere && !footprint.writes_elsewhere)
      ++bounded_but_unsure;
  }
  EXPECT_GT(bounded_but_unsure, seeds / 20);
}

INSTANTIATE_TEST_SUITE_P(Seeds, RandomFootprints, testing::Range(0U, 4U));

TEST(RealAccesses, ShowWhatAFootprintMissesOrMakesUp) {
  Footprint footprint{{{.writes = true, .count = {2, 1, 1}, .strides = {8}, .spans = {{0, 8}}}}};
  footprint.uses = sum_up(footprint.patterns);
  const auto mismatch = [&](const std::vector<RealAccess>& accesses) {
    return first_mismatch(footprint, {2}, far_apart, accesses);
  };
  const std::uint64_t start = far_apart[0];
  EXPECT_EQ(mismatch({{start, 0, 8, 1}, {start + 8, 1, 8, 1}}), "");
  EXPECT_THAT(mismatch({{start, 0, 16, 1}, {start + 8, 1, 8, 1}}),
              testing::HasSubstr("miss some of block 0's write"));
  EXPECT_THAT(mismatch({{start, 0, 8, 1}, {start + 8, 1, 4, 1}}),
              testing::HasSubstr("make up some of block 1's write"));
  EXPECT_THAT(mismatch({{start, 1, 8, 0}}), testing::HasSubstr("block 1's read"));
}

TEST(CorpusFootprints, WidenOnlyWhereAddressesCannotBeKnown) {
  const MixFile file = load_fusable_corpus(nominal_h100());
  std::set<std::string> reading;
  std::set<std::string> writing;
  for (const Task& task : file.mix.tasks) {
    const Footprint footprint = footprint_of(file, task);
    if (footprint.reads_elsewhere) reading.insert(task.name);
    if (footprint.writes_elsewhere) writing.insert(task.name);
    for (const Footprint::Use& use : footprint.uses) {
      const auto bytes =
          static_cast<std::int64_t>(file.mix.bytes(task.operands.at(use.pointer).range));
      EXPECT_TRUE(use.hull().begin >= 0 && use.hull().end <= bytes) << task.name;
    }
  }
  EXPECT_THAT(reading, testing::ElementsAre("follow_pointer", "print_above", "substitute",
                                            "tensor_product"));
  EXPECT_THAT(writing, testing::ElementsAre("tensor_product"));
}

TEST(AccessLogging, AssemblesForTheCorpusWithinItsRegisters) {
  const DeviceSpec device = nominal_h100();
  const MixFile file = load_fusable_corpus(device);
  std::vector<MachineCode> codes;
  for (const auto& module : file.kernels.modules) {
    codes.push_back(assemble_with_logging(*module, device.compute_capability));
    ASSERT_EQ(codes.back().errors, "") << module->name;
  }
  for (const Task& task : file.mix.tasks) {
    const KernelPlace& place = file.kernels.places.at(task.launch()->kernel);
    const std::size_t registers = codes[place.module].entries.at(place.entry).registers;
    EXPECT_LE(registers * task.launch()->block.volume(), 1U << 16) << task.name;
  }
}

TEST(AccessLogging, AssemblesForRandomKernelsAndHasRoomForThem) {
  const RandomModule random;
  EXPECT_EQ(assemble_with_logging(random.module, nominal_h100().compute_capability).errors, "");
  for (const RandomKernel& kernel : random.kernels)
    EXPECT_LE(kernel.accesses(far_apart).size(), most_logged);
}

}  // namespace
}  // namespace fatkernel::test
