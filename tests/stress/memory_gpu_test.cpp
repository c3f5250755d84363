// The harness keeps no memory, and copes with having none.
#include <array>
#include <forward_list>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest-spi.h>

#include "bench/mix_builder.hpp"
#include "tests/stress/stress.hpp"
#include "tests/support/corpus.hpp"
#include "tests/support/gpu_test.hpp"
#include "tests/support/trials.hpp"
#include "tools/cli/measure_file.hpp"

namespace fatkernel::test {
namespace {

class MemoryGpu : public GpuTest {
 protected:
  [[nodiscard]] std::vector<Measurement> measure(const Mix& mix) const {
    return compare("mix", mix, strategies(), bench::builtin_code(), device, settings);
  }

  void expect_all_timed(const std::vector<Measurement>& measurements) const {
    ASSERT_EQ(measurements.size(), strategies().size());
    for (const Measurement& measurement : measurements) {
      const Row& row = measurement.row;
      if (row.strategy == "partitioned" && device.sm_groups == 0) continue;
      EXPECT_EQ(row.status, Status::ok) << row.strategy << ": " << row.note;
    }
  }

  Settings settings{.planner = {.tune_seconds = 0}, .stopping = {.max_seconds = 0}};
};

TEST_F(MemoryGpu, TheSmallestLeakAndAGrowingVectorAreNoticed) {
  if (scaled(100) < 100) GTEST_SKIP() << "this needs every round";
  std::forward_list<char> kept;
  EXPECT_NONFATAL_FAILURE(expect_no_growth([&] { kept.push_front(0); }), "keeps growing");
  std::vector<char> log;
  EXPECT_NONFATAL_FAILURE(expect_no_growth([&] { log.insert(log.end(), 64, 0); }), "keeps growing");
}

TEST_F(MemoryGpu, AThousandComparisonsOfBuiltInTasksKeepNone) {
  expect_no_growth([&] { expect_all_timed(measure(builtin_ring())); });
}

TEST_F(MemoryGpu, AThousandComparisonsOfAMixFileKeepNone) {
  expect_no_growth([&] {
    const LoadedFile loaded(ring_file, device);
    expect_all_timed(
        cli::measure_file(loaded.file, loaded.program, strategies(), device, settings));
  });
}

/// The steps are small, so that it runs out at one allocation after another.
TEST_F(MemoryGpu, AMixIsSkippedWithAReasonUntilThereIsRoomForIt) {
  bench::MixBuilder builder;
  builder.bias_add(builder.triad(bench::mebi));
  expect_all_timed(measure(builder.mix));
  const std::size_t needed_bytes = required_bytes(builder.mix, device, settings);
  for (std::size_t spare = 0; spare < 2 * needed_bytes; spare += 2 * bench::mebi) {
    const Watched watched(std::to_string(spare) + " bytes to spare");
    const auto held = fill_gpu(spare);
    const std::vector<Measurement> measurements = measure(builder.mix);
    if (spare > 0 && measurements.at(0).row.status == Status::ok) {
      expect_all_timed(measurements);
      continue;
    }
    for (const Measurement& measurement : measurements) {
      EXPECT_EQ(measurement.row.status, Status::skipped);
      EXPECT_THAT(measurement.row.note, testing::HasSubstr("GiB of GPU memory"));
    }
  }
  expect_all_timed(measure(builder.mix));
}

}  // namespace
}  // namespace fatkernel::test
