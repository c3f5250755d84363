#include "bench/robot.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>
#include <set>
#include <string>
#include <vector>

#include "bench/robot_tasks.hpp"
#include "harness/model/errors.hpp"
#include "harness/plan/staging.hpp"
#include "tests/support/throws.hpp"

namespace fatkernel::bench {
namespace {

using testing::DoubleNear;
using testing::ElementsAre;
using testing::Pointwise;

Mix robot() {
  MixBuilder builder;
  add_robot(builder);
  return builder.mix;
}

Range sized(std::size_t size) { return {0, 0, size}; }

/// The task's output by its CPU reference, whose bounds must be tight.
std::vector<double> reference(const Task& task, const std::vector<std::vector<float>>& inputs) {
  const ReadOperand read = [&](std::size_t operand, std::size_t i) {
    return inputs.at(operand).at(i);
  };
  const Operand& out = task.operands.back();
  std::vector<double> values;
  for (std::size_t i = 0; i < out.range.size; ++i) {
    const Expected expected = out.reference(read, i);
    EXPECT_LT(expected.error_bound, 1e-3 * (1 + std::abs(expected.value)));
    values.push_back(expected.value);
  }
  return values;
}

auto near(const std::vector<double>& values) { return Pointwise(DoubleNear(1e-5), values); }

TEST(Robot, HasEightyTasksOfSevenKindsInNineLevels) {
  const Mix mix = robot();
  EXPECT_NO_THROW(validate(mix));
  std::map<std::string, int> kinds;
  for (const Task& task : mix.tasks) ++kinds[task.launch()->kernel];
  const std::map<std::string, int> expected = {
      {"downsample", 6}, {"gradient", 6}, {"frame_difference", 6},
      {"grid_pool", 12}, {"spectrum", 8}, {"log_mel", 8},
      {"dense", 34}};
  EXPECT_EQ(kinds, expected);
  std::vector<std::size_t> widths(9);
  for (const std::size_t level : earliest_levels(find_dependencies(mix))) ++widths.at(level);
  EXPECT_THAT(widths, ElementsAre(14, 20, 20, 14, 7, 2, 1, 1, 1));
}

TEST(Robot, NamesAreUnique) {
  const Mix mix = robot();
  std::set<std::string> names;
  for (const Buffer& buffer : mix.buffers) EXPECT_TRUE(names.insert(buffer.name).second);
  for (const Task& task : mix.tasks) EXPECT_TRUE(names.insert(task.name).second);
}

TEST(Robot, EveryOutputButTheLastIsWhollyReadByALaterTask) {
  const Mix mix = robot();
  for (auto task = mix.tasks.begin(); task + 1 != mix.tasks.end(); ++task) {
    const Range out = task->operands.back().range;
    const auto reads_it = [&](const Operand& operand) {
      const Range& in = operand.range;
      return operand.reads() && in.buffer == out.buffer && in.offset <= out.offset &&
             out.end() <= in.end();
    };
    EXPECT_TRUE(std::any_of(task + 1, mix.tasks.end(), [&](const Task& later) {
      return std::ranges::any_of(later.operands, reads_it);
    })) << task->name;
  }
}

TEST(Robot, WritesAllThePoisonAndNoInput) {
  const Mix mix = robot();
  for (const Region& region : regions(mix)) {
    const Buffer& buffer = mix.buffers[region.range.buffer];
    EXPECT_EQ(region.written(), buffer.init.kind == Init::Kind::poison) << buffer.name;
  }
}

TEST(RobotTasks, RefuseRangesThatDoNotFit) {
  const auto refuses = test::throws<InputError>("task t: its ranges do not fit");
  const Range four = sized(4);
  EXPECT_THAT([&] { downsample_task("t", {2, 2}, four, four); }, refuses);
  EXPECT_THAT([&] { gradient_task("t", {2, 3}, four, four); }, refuses);
  EXPECT_THAT([&] { frame_difference_task("t", four, sized(3), four); }, refuses);
  EXPECT_THAT([&] { grid_pool_task("t", {2, 2}, 0, four, four); }, refuses);
  EXPECT_THAT([&] { spectrum_task("t", {1, 513, 1}, sized(513), sized(257)); }, refuses);
  EXPECT_THAT([&] { log_mel_task("t", 16000, 4, sized(258), four); }, refuses);
  EXPECT_THAT([&] { dense_task("t", Activation::none, four, four, four, four); }, refuses);
}

TEST(RobotReferences, DownsampleSpreadsAnImpulseAndRepeatsTheBorder) {
  const Task task = downsample_task("", {5, 3}, sized(15), sized(6));
  std::vector<float> image(15);
  image[2] = 256;  // The top row stands in for the two above it: 1 + 4 + 6.
  EXPECT_THAT(reference(task, {image}), near({11, 66, 11, 1, 6, 1}));
}

TEST(RobotReferences, GradientOfARamp) {
  const Task task = gradient_task("", {3, 3}, sized(9), sized(9));
  const double side = std::hypot(12, 32);
  const double top = std::hypot(24, 16);
  EXPECT_THAT(reference(task, {{0, 3, 6, 4, 7, 10, 8, 11, 14}}),
              near({20, top, 20, side, 40, side, 20, top, 20}));
}

TEST(RobotReferences, FrameDifferenceIsAbsolute) {
  const Task task = frame_difference_task("", sized(2), sized(2), sized(2));
  EXPECT_THAT(reference(task, {{1, 5}, {4, 3}}), near({3, 2}));
}

TEST(RobotReferences, GridPoolAveragesWhatACellHolds) {
  const Task task = grid_pool_task("", {3, 3}, 2, sized(9), sized(4));
  EXPECT_THAT(reference(task, {{1, 2, 3, 4, 5, 6, 7, 8, 9}}), near({3, 4.5, 7.5, 9}));
}

TEST(RobotReferences, SpectrumOfSilenceAndThenOfATone) {
  std::vector<float> samples(1024);
  for (int i = 0; i < 512; ++i) samples[512 + i] = std::cos(std::numbers::pi * i / 2) / 128;
  const Task task = spectrum_task("", {2, 512, 512}, sized(1024), sized(2 * spectrum_bins));
  std::vector<double> expected(2 * spectrum_bins);
  expected[spectrum_bins + 128] = 1;  // A Hann window gives each neighbour half the amplitude.
  expected[spectrum_bins + 127] = expected[spectrum_bins + 129] = 0.25;
  EXPECT_THAT(reference(task, {samples}), near(expected));
}

TEST(RobotReferences, LogMelSharesABinBetweenTwoBands) {
  // Up to 4,900 Hz, the edges are at 0, 700, 2,100 and 4,900 Hz. Bin 64 is at 1,225 Hz.
  const Task task = log_mel_task("", 9800, 2, sized(2 * spectrum_bins), sized(4));
  std::vector<float> power(2 * spectrum_bins);
  power[spectrum_bins + 64] = 8;
  EXPECT_THAT(reference(task, {power}), near({-10, -10, std::log10(5), std::log10(3)}));
}

TEST(RobotReferences, DenseScalesAddsItsBiasAndLeaks) {
  const auto layer = [](Activation activation) {
    return reference(dense_task("", activation, sized(4), sized(8), sized(2), sized(2)),
                     {{1, 2, 3, 4}, {1, 1, 1, 1, 0, 0, 0, -3}, {2, 1}});
  };
  EXPECT_THAT(layer(Activation::none), near({7, -5}));
  EXPECT_THAT(layer(Activation::leaky_relu), near({7, -0.5}));
}

}  // namespace
}  // namespace fatkernel::bench
