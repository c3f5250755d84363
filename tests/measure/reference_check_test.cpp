#include "harness/measure/reference_check.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "bench/mix_builder.hpp"
#include "harness/model/errors.hpp"
#include "tests/support/throws.hpp"

namespace fatkernel::test {
namespace {

/// The buffers are vectors here, and the test plays the GPU.
class References : public testing::Test {
 protected:
  ReferenceCheck check_with(std::vector<std::vector<float>> contents) {
    buffers = std::move(contents);
    return {builder.mix, 0, {1000, 4}, [this](const Range& range, std::span<float> to) {
              std::copy_n(&buffers.at(range.buffer).at(range.offset), range.size, to.begin());
            }};
  }

  bench::MixBuilder builder;
  std::vector<std::vector<float>> buffers;
};

TEST_F(References, SgemmIsRowMajorAndAMismatchNamesTaskIndexAndValues) {
  builder.mix.buffers = {{"a", 6}, {"b", 6}, {"c", 5}};
  builder.mix.tasks = {
      bench::sgemm_task("product", bench::Tile::small, {2, 2, 3}, {0, 0, 6}, {1, 0, 6}, {2, 1, 4})};
  const ReferenceCheck check =
      check_with({{1, 2, 3, 4, 5, 6}, {7, 8, 9, 10, 11, 12}, {0, 58, 64, 139, 154}});
  EXPECT_NO_THROW(check.compare());
  buffers[2][3] = 139.01F;
  EXPECT_THAT(
      [&] { check.compare(); },
      throws<WrongResultError>("task product: c[3] is 139.01, but the CPU reference gives 139"));
}

TEST_F(References, AnInPlaceTaskIsCheckedAgainstItsEarlierContents) {
  builder.saxpy(2);
  const ReferenceCheck check = check_with({{2, 4}, {10, 20}});
  EXPECT_THROW(check.compare(), WrongResultError);
  buffers[1] = {13, 26};
  EXPECT_NO_THROW(check.compare());
}

TEST_F(References, NanIsNeverRight) {
  builder.bias_add(1);
  const ReferenceCheck check = check_with({{0.5}, {1}, {std::sin(0.5F) + std::atan(1.0F)}});
  EXPECT_NO_THROW(check.compare());
  buffers[2][0] = std::numeric_limits<float>::quiet_NaN();
  EXPECT_THAT([&] { check.compare(); }, throws<WrongResultError>("out[0] is nan"));
}

TEST_F(References, ADotProductThatLacksOneTermInAMillionIsWrong) {
  constexpr std::size_t size = 1'000'000;
  builder.dot(size);
  std::vector<float> signs(size, 0.5);
  for (std::size_t i = 0; i < size; i += 2) signs[i] = -0.5;
  const ReferenceCheck check = check_with({signs, std::vector<float>(size, 0.5), {3}});
  EXPECT_NO_THROW(check.compare());
  buffers[2][0] = 3.25;
  EXPECT_THROW(check.compare(), WrongResultError);
}

TEST(SampleIndices, AreAllOfASmallOutputAndBothEndsOfALargeOne) {
  EXPECT_THAT(sample_indices(3, 64, 4), testing::ElementsAre(0, 1, 2));
  EXPECT_THAT(sample_indices(0, 64, 4), testing::IsEmpty());
  for (const std::size_t size : {65, 1000, 1 << 30}) {
    for (const std::size_t windows : {2, 7, 256}) {
      const std::vector<std::size_t> indices = sample_indices(size, 64, windows);
      EXPECT_THAT(indices.size(), testing::AllOf(testing::Ge(60U), testing::Le(64U)));
      EXPECT_EQ(indices.front(), 0U);
      EXPECT_EQ(indices.back(), size - 1);
      EXPECT_EQ(std::ranges::adjacent_find(indices, std::greater_equal()), indices.end());
    }
  }
}

}  // namespace
}  // namespace fatkernel::test
