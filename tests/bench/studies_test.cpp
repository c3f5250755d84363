// What the stream studies do that needs no GPU.
#include <future>

#include <gmock/gmock.h>

#include "bench/break_even.hpp"
#include "bench/cores.hpp"
#include "bench/openmp_load.hpp"
#include "bench/overlap_baselines.hpp"
#include "bench/selection.hpp"
#include "harness/model/copies.hpp"
#include "harness/model/errors.hpp"
#include "harness/plan/check.hpp"
#include "tests/support/planning.hpp"
#include "tests/support/rows.hpp"
#include "tests/support/throws.hpp"

namespace fatkernel::test {
namespace {

using testing::ElementsAre;

class Studies : public PlanningTest {
 protected:
  Studies() {
    costs.kernels["iterate"] = costs.kernels["view_bias_add"] = costs.kernels["bias_add"];
    costs.kernels["scaled_sgemm"] = costs.kernels["sgemm_large"];
  }

  void build(const bench::Experiment& experiment) {
    builder = {};
    experiment.build(builder, device);
  }

  /// The first plan of one benchmark: each call that it issues, as `c` or `k` and the lane.
  std::string calls_of(const std::string& name) {
    const bench::Experiment experiment =
        bench::select(bench::all_experiments(), "^study/" + name + "$", {Cache::warm}).at(0);
    build(experiment);
    const Plan plan = experiment.strategies.at(0).plan(problem()).at(0);
    std::string calls;
    for (const Step& step : plan.steps) {
      const bool copies = builder.mix.tasks[step.tasks.front()].is_copy();
      const std::size_t count = copies ? join_copies(builder.mix, step.tasks).size() : 1;
      for (std::size_t i = 0; i < count; ++i) {
        calls += copies ? 'c' : 'k';
        calls += std::to_string(step.lane);
      }
    }
    return calls;
  }
};

std::string repeat(const std::string& text, std::size_t times) {
  std::string result;
  while (times-- > 0) result += text;
  return result;
}

TEST_F(Studies, EveryPlanRunsEachTaskOnceAndKeepsEveryEdge) {
  std::size_t plans = 0;
  for (const bench::Experiment& experiment : bench::select(
           bench::all_experiments(), "^study/(copy_|ct_|timing_|cublas_|host_)", {Cache::warm})) {
    build(experiment);
    for (const Strategy& variant : experiment.strategies) {
      for (const Plan& plan : variant.plan(problem())) {
        EXPECT_NO_THROW(check_plan(problem(), plan)) << variant.name << experiment.suffix;
        ++plans;
      }
    }
  }
  EXPECT_GT(plans, 300U);
}

TEST_F(Studies, TheVariantsIssueWhatTheirNamesSay) {
  EXPECT_EQ(calls_of("copy_order/serial/sgemms/streams=2"), "c0k0c0k0");
  EXPECT_EQ(calls_of("copy_order/copies_first/sgemms/streams=2"), "c0c1k0k1");
  EXPECT_EQ(calls_of("copy_order/in_turn/sgemms/streams=2"), "c0k0c1k1");
  EXPECT_EQ(calls_of("copy_order/small_copies/sgemms/streams=2"),
            repeat("c0", 32) + repeat("c1", 32) + "k0k1");
  EXPECT_EQ(calls_of("copy_order/small_copies_dealt/sgemms/streams=2"),
            repeat("c0c1", 32) + "k0k1");
  EXPECT_EQ(calls_of("copy_order/parameter_copy/sgemms/streams=2"), "c0c1c0k0c1k1");
  EXPECT_EQ(calls_of("copy_order/parameter_mapped/sgemms/streams=2"), "c0c1k0k1");
  EXPECT_EQ(calls_of("copy_kind/two_streams/pageable_download/bytes=1024"), "k0c1");
  EXPECT_EQ(calls_of("copy_kind/copy_first/pageable_download/bytes=1024"), "c0k1");
  EXPECT_EQ(calls_of("copy_kind/two_streams/pinned_chunks/bytes=1024"), repeat("c0k0c1k1", 2));
  EXPECT_EQ(calls_of("copy_kind/copy_stream/pinned_chunks/bytes=1024"), repeat("c0k1", 4));
  EXPECT_EQ(calls_of("ct_pipeline/streams2/ct_round_trip"), repeat("c0k0c0c1k1c1", 100));
  EXPECT_EQ(calls_of("ct_pipeline/batched/ct_upload"), repeat("c0k1k1k1k1", 50));
  EXPECT_EQ(calls_of("ct_pipeline/fat/ct_round_trip"), repeat("c0k1c2", 50));
  const KernelLaunch& view = launch(200);
  EXPECT_THAT((std::array{view.grid.x, view.grid.y, view.block.x, view.block.y}),
              ElementsAre(43, 24, 16, 16));
  EXPECT_EQ(calls_of("host_waits/one_copy/results200"), repeat("k0", 200) + "c0");
}

TEST(HiddenShare, IsNoneInSeriesAndAllUnderALongerKernel) {
  const auto figures = [](double gpu_us, double others_us = 42) {
    return bench::overlap_figures(
        gpu_us, {.kernels_us = 102, .others_us = others_us, .events_us = 2}, "library_us");
  };
  EXPECT_EQ(figures(142).at("hidden_pct"), 0);
  EXPECT_EQ(figures(102).at("hidden_pct"), 100);
  EXPECT_EQ(figures(112).at("hidden_pct"), 75);
  EXPECT_EQ(figures(162).at("hidden_pct"), -50);
  EXPECT_EQ(figures(162).at("library_us"), 42);
  EXPECT_FALSE(figures(102, 2).contains("hidden_pct")) << "a copy too short to time has no share";
  EXPECT_EQ(figures(402, 402).at("hidden_pct"), 25);
  EXPECT_EQ(figures(402, 402).at("hidden_limit_pct"), 25);
}

TEST(BreakEven, IsTheLongestRunOfSizesThatGainATenth) {
  std::vector<Row> rows;
  const auto add = [&](const char* strategy, std::size_t size, double gpu_us, double wall_us) {
    Row& row = rows.emplace_back(timed_row("m", strategy, gpu_us));
    row.params = std::to_string(size);
    row.times.value().wall_us = wall_us;
  };
  const double gpu_us[] = {50, 95, 90, 50};
  for (std::size_t size = 0; size < 4; ++size) {
    add("serial", size, 100, 100);
    add("two", size, gpu_us[size], 100);
  }
  bench::note_break_even(rows);
  for (const Row& row : rows) {
    EXPECT_EQ(row.note,
              &row == &rows[1] ? "two pays in GPU time from 2 to 3, and in wall time nowhere" : "");
  }
}

TEST(Cores, EveryThreadIsHeldToThemAndLetGoAgain) {
  const std::size_t cores = bench::usable_cores();
  std::promise<void> held;
  std::promise<void> released;
  std::future<std::size_t> older = std::async(std::launch::async, [&] {
    held.get_future().wait();
    return bench::usable_cores();
  });
  std::future<std::size_t> younger;
  {
    const bench::HeldToCores hold(1);
    held.set_value();
    EXPECT_EQ(older.get(), 1U);
    EXPECT_EQ(bench::usable_cores(), 1U);
    younger = std::async(std::launch::async, [&] {
      released.get_future().wait();
      return bench::usable_cores();
    });
  }
  released.set_value();
  EXPECT_EQ(younger.get(), cores);
  EXPECT_EQ(bench::usable_cores(), cores);
  EXPECT_THAT([&] { const bench::HeldToCores hold(cores + 1); },
              throws<UnsupportedError>("this process may use"));
}

TEST(OpenmpLoad, BothSchedulesDoAllTheSameWork) {
  const auto checksum = [](std::size_t threads, std::size_t each, bench::Schedule schedule) {
    return bench::run_openmp_load(threads, each, schedule).checksum;
  };
  EXPECT_EQ(checksum(2, 3, bench::Schedule::lockstep), checksum(3, 2, bench::Schedule::dynamic));
  EXPECT_NE(checksum(2, 3, bench::Schedule::lockstep), checksum(2, 2, bench::Schedule::lockstep));
}

TEST(OpenmpLoad, RefusesThreadsThatAreBound) {
  setenv("OMP_PROC_BIND", "close", 1);
  EXPECT_THAT([] { bench::require_free_openmp_threads(1); },
              throws<UnsupportedError>("set OMP_PROC_BIND=false"));
  setenv("OMP_PROC_BIND", "FALSE", 1);
  EXPECT_NO_THROW(bench::require_free_openmp_threads(1));
}

}  // namespace
}  // namespace fatkernel::test
