#include <string>

#include "bench/robot.hpp"
#include "bench/robot_tasks.hpp"
#include "tests/support/workload_test.hpp"

namespace fatkernel::test {
namespace {

using bench::Activation;
using bench::ImageShape;
using bench::spectrum_bins;

class RobotGpu : public WorkloadTest {};

constexpr std::size_t offsets[] = {0, 3};
constexpr ImageShape image_shapes[] = {{1, 1},   {1, 9},   {7, 1},  {2, 2},
                                       {32, 32}, {65, 33}, {515, 6}};

std::string describe(std::size_t first, std::size_t second) {
  return std::to_string(first) + "x" + std::to_string(second);
}

TEST_F(RobotGpu, ImageFiltersAtAwkwardSizes) {
  for (const ImageShape shape : image_shapes) {
    for (const std::size_t offset : offsets) {
      const std::string name = describe(shape.width, shape.height);
      const std::size_t size = shape.pixels();
      const Range image = input(size, offset);
      add(bench::downsample_task("downsample " + name, shape, image,
                                 output(shape.reduced(2).pixels(), offset)));
      add(bench::gradient_task("gradient " + name, shape, image, output(size, offset)));
      const Range previous = input(size, 0);
      add(bench::frame_difference_task("difference " + name, image, previous,
                                       output(size, offset)));
    }
  }
  expect_right_every_way(builder.mix, 8);
}

TEST_F(RobotGpu, GridPoolWithWholeAndCutCells) {
  for (const ImageShape shape : image_shapes) {
    for (const int side : {1, 3, 8, 10, 40}) {
      const Range image = input(shape.pixels(), side % 4);
      add(bench::grid_pool_task(describe(shape.width, shape.height) + "/" + std::to_string(side),
                                shape, side, image, output(shape.reduced(side).pixels(), 1)));
    }
  }
  expect_right_every_way(builder.mix, 8);
}

TEST_F(RobotGpu, SpectrumForAnyWindow) {
  const bench::Windows cases[] = {{1, 1, 1},     {2, 7, 9},     {1, 255, 1}, {2, 256, 256},
                                  {3, 257, 101}, {3, 400, 160}, {1, 511, 1}, {5, 512, 1}};
  for (const bench::Windows windows : cases) {
    for (const std::size_t offset : offsets) {
      const Range samples = input(windows.samples(), offset);
      add(bench::spectrum_task(describe(windows.count, windows.length), windows, samples,
                               output(windows.count * spectrum_bins, offset)));
    }
  }
  expect_right_every_way(builder.mix, 8);
}

TEST_F(RobotGpu, LogMelFromOneWideBandToBandsThatHoldNoBin) {
  constexpr bench::Windows windows{3, 400, 160};
  const Range samples = input(windows.samples(), 0);
  const Range power = output(windows.count * spectrum_bins, 1);
  add(bench::spectrum_task("spectrum", windows, samples, power));
  const Range signed_values = input(power.size, 3);  // Half of the bands meet the least energy.
  for (const int sample_rate_hz : {8000, 16000, 48000}) {
    for (const int bands : {1, 7, 40, 129}) {
      for (const Range in : {power, signed_values}) {
        add(bench::log_mel_task(describe(sample_rate_hz, bands), sample_rate_hz, bands, in,
                                output(windows.count * bands, in.offset)));
      }
    }
  }
  expect_right_every_way(builder.mix, 8);
}

TEST_F(RobotGpu, DenseAtAwkwardSizes) {
  for (const std::size_t inputs : {1, 31, 33, 120, 511, 512, 513, 1500}) {
    for (const std::size_t outputs : {1, 8, 65}) {
      for (const std::size_t offset : offsets) {
        const Range in = input(inputs, offset);
        const Range weights = input(inputs * outputs, offset);
        const Range bias = input(outputs, offset);
        add(bench::dense_task(describe(outputs, inputs),
                              offset == 0 ? Activation::leaky_relu : Activation::none, in, weights,
                              bias, output(outputs, offset)));
      }
    }
  }
  expect_right_every_way(builder.mix, 8);
}

TEST_F(RobotGpu, TheWholeMix) {
  bench::add_robot(builder);
  expect_right_every_way(builder.mix);
}

}  // namespace
}  // namespace fatkernel::test
