#include <gmock/gmock.h>

#include "harness/model/dependencies.hpp"
#include "harness/plan/block_chains.hpp"
#include "tests/mix_file/mix_file_fixture.hpp"
#include "tests/support/corpus.hpp"

namespace fatkernel::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

class MixFootprints : public MixFileTest {
 protected:
  /// The tasks start on line 4.
  MixFile load_tasks(const std::string& tasks, bool keeps_scalars_free = false) {
    write("k.cu", R"(
      static const __device__ float table[4] = {1, 2, 3, 4};
      __global__ void first_only(float* x, float* y) { x[threadIdx.x] += 1; }
      __global__ void look_up(float* out, const int* in) { out[threadIdx.x] = table[in[threadIdx.x] & 3]; }
      __global__ void from(float* x, int first) { x[first + int(threadIdx.x)] = 1; }
      __global__ void column(float* x, int which) { x[threadIdx.x * 8 + which] = 1; }
      __global__ void scatter(float* x, const int* to) { x[to[threadIdx.x]] = 1; }
      __global__ void either(float* x) {
        if (reinterpret_cast<size_t>(x) % 8 == 0) reinterpret_cast<float2*>(x)[threadIdx.x] = {1, 2};
        else x[threadIdx.x] = x[blockDim.x + threadIdx.x] = 1;
      }
      __global__ void from_high(float* x, unsigned both) { x[(both >> 16) + threadIdx.x] = 1; }
      __global__ void read_all(const float* x, float* y) { if (x[threadIdx.x] == 2) y[threadIdx.x] = 0; }
      __global__ void up_to(float* x, const int* count) { if (threadIdx.x < *count) x[threadIdx.x] = 1; }
    )");
    write("mix.yaml",
          "sources: [k.cu]\n"
          "buffers: {x: {type: f32, size: 256, init: 0}, y: {type: f32, size: 256, init: 0}, "
          "ids: {type: i32, size: 32, init: iota}}\n"
          "tasks:\n" +
              tasks);
    return load_mix_file(folder.path() / "mix.yaml",
                         {nominal_h100(), {}, test_cache(), {}, keeps_scalars_free});
  }
};

TEST_F(MixFootprints, UnusedPointersAndTablesThatAreOnlyReadMakeNoEdge) {
  const MixFile file = load_tasks(
      "- {kernel: first_only, grid: 1, block: 32, args: [x, y]}\n"
      "- {kernel: look_up, repeat: {i: 3}, grid: 1, block: 32, args: [{buffer: y, offset: 32 * i}, "
      "ids]}\n");
  EXPECT_THAT(find_dependencies(file.mix), testing::Each(IsEmpty()));
  EXPECT_THAT(file.warnings, IsEmpty());
}

TEST_F(MixFootprints, OnlyBytesThatTwoTasksShareMakeAnEdge) {
  const MixFile file = load_tasks(
      "- {kernel: column, repeat: {i: 2}, grid: 1, block: 16, args: [x, i]}\n"
      "- {kernel: from, grid: 1, block: 7, args: [x, 1]}\n"
      "- {kernel: scatter, grid: 1, block: 32, args: [{buffer: x, offset: 121}, ids]}\n");
  EXPECT_EQ(find_dependencies(file.mix), (Dependencies{{}, {}, {1}, {1}}));
}

TEST_F(MixFootprints, AScalarInAnAddressIsEitherFixedOrTakenAsUnknown) {
  const std::string tasks =
      "- {kernel: from, grid: 1, block: 8, args: [x, 3]}\n"
      "- {kernel: from_high, grid: 1, block: 8, args: [x, 0xb0000]}\n";
  for (const bool is_free : {false, true}) {
    const MixFile file = load_tasks(tasks, is_free);
    EXPECT_EQ(find_dependencies(file.mix)[1].size(), is_free ? 1 : 0);
    EXPECT_EQ(file.entries[1].scalars[0].is_fixed, !is_free);
  }
}

TEST_F(MixFootprints, ASureWriteOutsideItsRangeIsNamedAndMakesItsEdge) {
  const MixFile file = load_tasks(
      "- {kernel: from, grid: 1, block: 9, args: [{buffer: x, offset: 8, size: 8}, 0]}\n"
      "- {kernel: from, grid: 1, block: 8, args: [{buffer: x, offset: 16, size: 8}, 0]}\n"
      "- {kernel: from, grid: 1, block: 1, args: [y, -2]}\n");
  EXPECT_THAT(
      file.warnings,
      ElementsAre(at(4, "element 16 of buffer \"x\", outside its range of 8 elements from 8"),
                  at(6, "element -2 of buffer \"y\"")));

  EXPECT_EQ(find_dependencies(file.mix), (Dependencies{{}, {0}, {}}));
}

TEST_F(MixFootprints, PiecesOfBlocksChainWhereWholeBlocksWouldShareAnSm) {
  const MixFile file = load_tasks(
      "- {kernel: first_only, grid: 1, block: 256, args: [x, y]}\n"
      "- {kernel: from, grid: 1, block: 100, args: [x, 128]}\n"
      "- {kernel: from, grid: 1, block: 2, args: [x, 63]}\n");
  const PtxProgram program(file.kernels, nominal_h100(), test_cache());
  const auto chains_of = [&](std::size_t piece_threads) {
    const std::vector<TaskId> all = {0, 1, 2};
    return ChainedTasks(file.mix, find_dependencies(file.mix), all, program, piece_threads)
        .chain_of;
  };
  EXPECT_THAT(chains_of(0), ElementsAre(0, 0, 0));
  EXPECT_THAT(chains_of(64), ElementsAre(0, 0, 1, 2, 1, 2, 0));
}

TEST_F(MixFootprints, PiecesTakeTheVectorPathOnlyIfTheirPointersAreKnownToBeAligned) {
  const auto count_chains = [&](const std::string& offset, bool is_for_export) {
    const MixFile file = load_tasks(
        "- {kernel: either, repeat: {i: 2}, grid: 1, block: 64, args: [{buffer: x, offset: " +
            offset + "}]}\n",
        is_for_export);
    const PtxProgram program(file.kernels, nominal_h100(), test_cache());
    const std::vector<TaskId> both = {0, 1};
    return ChainedTasks(file.mix, find_dependencies(file.mix), both, program, 32).chains.size();
  };
  EXPECT_EQ(count_chains("4", false), 2);
  EXPECT_EQ(count_chains("1", false), 1);
  EXPECT_EQ(count_chains("4", true), 1);
}

TEST_F(MixFootprints, RangesCountTooWhereFootprintsWouldMakeMillionsOfEdges) {
  const MixFile file = load_tasks(
      "- {kernel: from, repeat: {i: 256}, grid: 1, block: 1, args: [x, i]}\n"
      "- {kernel: read_all, repeat: {i: 20000}, grid: 1, block: 256, args: [x, y], reads: [y]}\n");
  EXPECT_THAT(find_dependencies(file.mix).back(), ElementsAre(255));
}

TEST_F(MixFootprints, ARangeIsTrustedOverAWriteThatDependsOnData) {
  const MixFile file = load_tasks(
      "- {kernel: up_to, repeat: {i: 2}, grid: 1, block: 32, args: [{buffer: x, offset: 8 * i, "
      "size: 8}, ids]}\n");
  EXPECT_THAT(file.warnings, IsEmpty());
  EXPECT_THAT(find_dependencies(file.mix), testing::Each(IsEmpty()));
}

}  // namespace
}  // namespace fatkernel::test
