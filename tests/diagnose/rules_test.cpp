// The rules, on made-up traces.
#include <random>

#include <gmock/gmock.h>

#include "harness/diagnose/diagnosis.hpp"
#include "harness/diagnose/facts_json.hpp"
#include "tests/support/planning.hpp"
#include "tests/support/rows.hpp"

namespace fatkernel::test {
namespace {

using namespace std::chrono_literals;
using bench::Tile;
using testing::Contains;
using testing::Each;
using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;
using testing::StartsWith;

constexpr std::size_t mebi = std::size_t{1} << 20;

class Diagnosis : public PlanningTest {
 protected:
  /// Says that the next kernel's blocks all ran at once, dealt round the SMs.
  void ran(double start_us, double end_us) {
    const auto ns = [](double us) { return static_cast<std::uint64_t>(1000 * us); };
    while (builder.mix.tasks[timings.size()].launch() == nullptr) timings.emplace_back();
    const Task& task = builder.mix.tasks[timings.size()];
    timings.push_back({end_us - start_us, end_us - start_us});
    std::vector<Interval>& blocks = trace.tasks.emplace_back(task.name).blocks;
    while (blocks.size() < task.blocks()) {
      blocks.push_back({0, blocks.size() % device.sm_count, ns(start_us), ns(end_us)});
    }
    row = timed_row("m", "s", std::max(row.times.value().gpu_us.median, end_us + device.launch_us));
  }

  RunFacts facts_of(const Plan& plan) {
    return gather_facts(TaskAnalysis(problem()), plan, row, 8);
  }
  RunFacts serial_facts() { return facts_of(plan_serial(problem()).front()); }
  Finding first_in_serial() { return diagnose(serial_facts(), trace).front(); }

  std::vector<double> bus_bytes(Cache cache) {
    row.cache = cache;
    std::vector<double> bytes;
    for (const KnownTask& task : serial_facts().tasks) bytes.push_back(task.bus_bytes);
    return bytes;
  }

  Trace trace{.sm_count = device.sm_count, .kernels = {"any"}, .tasks = {}};
  Row row = timed_row("m", "s", 2);
};

TEST_F(Diagnosis, GapsBetweenBriefKernelsAreLaunchBound) {
  for (int i = 0; i < 10; ++i) builder.spin(4, 1us);
  for (int i = 0; i < 10; ++i) ran(3 * i, (3 * i) + 1);
  EXPECT_EQ(first_in_serial().cause, "launch-bound");
}

TEST_F(Diagnosis, AGapThatHoldsALibraryCallIsUnclear) {
  for (int i = 0; i < 3; ++i) builder.spin(4, 1us);
  builder.mix.tasks[1].work = LibraryCall();
  ran(0, 1);
  ran(100, 101);
  const Finding finding = first_in_serial();
  EXPECT_EQ(finding.cause, "unclear");
  EXPECT_THAT(finding.evidence, HasSubstr("(library call) leaves no trace"));
}

TEST_F(Diagnosis, ASmallMemsetCannotFillALongGap) {
  for (int i = 0; i < 3; ++i) builder.spin(4, 1us);
  builder.mix.tasks[1].work = Memset{{4096, 8192}};
  ran(0, 1);
  ran(100, 101);
  EXPECT_THAT(first_in_serial().evidence, testing::Not(HasSubstr("leaves no trace")));
}

TEST_F(Diagnosis, ALibraryCallAfterTheLastBlockIsNoLaunchCost) {
  for (int i = 0; i < 2; ++i) builder.spin(4, 1us);
  builder.mix.tasks[1].work = LibraryCall();
  ran(0, 1);
  timings.emplace_back();
  row = timed_row("m", "s", 200);
  EXPECT_EQ(first_in_serial().cause, "unclear");
}

TEST_F(Diagnosis, StreamOrderIsChargedNoMoreThanTheWaitingWorkTakes) {
  builder.spin(4, 100us);
  builder.spin(4, 5us);
  ran(0, 100);
  ran(101, 106);
  const std::vector<Finding> findings = diagnose(serial_facts(), trace);
  ASSERT_EQ(findings.size(), 1U);
  EXPECT_EQ(findings[0].cause, "long-tail");
  EXPECT_THAT(findings[0].evidence, HasSubstr("only 4 of 132 SMs are busy"));
  EXPECT_THAT(findings[0].evidence, HasSubstr("spin[0] starts at 0.00 us, with 4 blocks"));
}

TEST_F(Diagnosis, ATaskThatTakesFarLongerThanAloneIsNotToldToSplit) {
  builder.spin(4, 1us);
  ran(0, 100);
  timings[0] = {1, 1};
  EXPECT_EQ(first_in_serial().cause, "unclear");
}

TEST_F(Diagnosis, FewThreadsFillTheGpuIfTheirArithmeticIsNearThePeak) {
  builder.spin(device.sm_count, 100us);
  ran(0, 100);
  EXPECT_EQ(first_in_serial().cause, "few-blocks");
  builder.mix.tasks[0].demand = {.flops = 0.8 * device.peak_tflop_per_s * 100e6};
  const Finding finding = first_in_serial();
  EXPECT_EQ(finding.cause, "fills-gpu");
  EXPECT_EQ(finding.basis, Basis::modelled);
  EXPECT_THAT(finding.evidence, HasSubstr("comes to 80% of the peak"));
}

TEST_F(Diagnosis, AShortageNamesTheKernelThatTakesMore) {
  builder.spin(device.sm_count, 100us);
  builder.sgemm(Tile::small, 64);
  launch(1).dynamic_shared_bytes =
      device.shared_bytes_per_sm - costs.traits("sgemm_small").static_shared_bytes - 1024;
  ran(0, 100);
  ran(101, 201);
  const std::vector<Finding> findings = diagnose(facts_of(plan_streams(problem()).front()), trace);
  EXPECT_THAT(findings,
              Contains(Field(&Finding::remedy, "Give sgemm_small less shared memory a block.")));
}

TEST_F(Diagnosis, SharedMemoryThatThePlanPadsIsNotBlamedOnTheKernel) {
  for (int i = 0; i < 2; ++i) builder.spin(device.sm_count, 100us);
  ran(0, 100);
  ran(101, 201);
  Plan plan = plan_streams(problem()).front();
  for (Step& step : plan.steps) step.min_shared_bytes = bench::over_half_an_sm(device);
  EXPECT_THAT(diagnose(facts_of(plan), trace).front().remedy, HasSubstr("The plan pads"));
}

TEST_F(Diagnosis, ACarveOutIsSuspectedWhenALaunchIsConfinedToTheOtherSms) {
  builder.spin(100, 100us);
  builder.spin(1024, 25us, 16384);
  ran(0, 100);
  ran(0, 25);
  for (std::size_t i = 0; i < 1024; ++i) {  // Eight at a time on each of the last 32 SMs.
    trace.tasks[1].blocks[i] = {0, 100 + (i % 32), i / 256 * 50'000, ((i / 256) + 1) * 50'000};
  }
  row = timed_row("m", "s", 203);
  EXPECT_TRUE(suspects_carve_out(diagnose(facts_of(plan_streams(problem()).front()), trace)));
}

TEST_F(Diagnosis, ATailIsTheCarveOutsEffectAsFarAsItsTrialShows) {
  builder.spin(device.sm_count, 50us);
  builder.spin(12, 50us, 16384);
  ran(0, 50);
  ran(50, 400);

  RunFacts facts = facts_of(plan_streams(problem()).front());
  ASSERT_TRUE(suspects_carve_out(diagnose(facts, trace)));
  facts.carve_out = {true, 64, {403}, {55}};
  EXPECT_THAT(diagnose(facts, trace), ElementsAre(Field(&Finding::cause, "carve-out")));
  facts.carve_out.after_us = {353};
  EXPECT_EQ(diagnose(facts, trace).size(), 2U);
}

TEST_F(Diagnosis, ATailOfBlocksThatShareSmsSaysSoIfTheyAreSlowerThanAlone) {
  builder.spin(16, 50us);
  ran(0, 90);
  for (Interval& block : trace.tasks[0].blocks) block.sm /= 2;
  EXPECT_EQ(first_in_serial().title, "A long tail");
  timings[0] = {50, 50};
  EXPECT_THAT(first_in_serial().evidence,
              HasSubstr("They stand on 8 SMs, and alone it takes 50.0"));
}

TEST_F(Diagnosis, OneSharedSmIsNamedIfItsBlocksAreTheSlowOnes) {
  builder.spin(16, 50us);
  ran(0, 90);
  timings[0] = {50, 50};
  std::vector<Interval>& blocks = trace.tasks[0].blocks;
  blocks[1].sm = blocks[0].sm;
  EXPECT_EQ(first_in_serial().title, "A long tail");  // All are as slow, so that is not the cause.
  for (std::size_t i = 2; i < blocks.size(); ++i) blocks[i].end_ns = 50'000;
  EXPECT_THAT(first_in_serial().evidence, HasSubstr("They stand on 15 SMs"));
  blocks[1].sm = 1;
  EXPECT_EQ(first_in_serial().title, "A long tail");
}

TEST_F(Diagnosis, ATailIsToldToStartFirstOnlyIfItFollowsWorkThatItDoesNotNeed) {
  builder.spin(4, 2us);
  builder.spin(4, 2us);
  builder.spin(16, 30us);
  ran(0, 2);
  ran(0, 2);
  ran(8, 38);
  const auto remedies = [&] {
    Trace bunched = trace;
    for (Interval& block : bunched.tasks[2].blocks) block.sm /= 2;
    timings[2] = {20, 20};
    const RunFacts facts = facts_of(plan_streams(problem()).front());
    return std::vector{diagnose(facts, trace).front().remedy,
                       diagnose(facts, bunched).front().remedy};
  };
  EXPECT_THAT(remedies(), Each(StartsWith("Start it first")));

  for (const TaskId earlier : {0, 1}) {
    builder.mix.tasks[2].operands.push_back({builder.mix.tasks[earlier].operands.back().range});
  }
  EXPECT_THAT(remedies(), ElementsAre("Split it into more, shorter blocks.",
                                      "Pad its shared memory until one block fits on each SM."));
}

TEST_F(Diagnosis, ATaskIsNamedWithItsKernelIfThatDiffers) {
  builder.spin(4, 100us);
  builder.mix.tasks[0].name = "blur[2]";
  ran(0, 100);
  EXPECT_THAT(first_in_serial().evidence, HasSubstr("blur[2] (spin) starts at"));
}

TEST_F(Diagnosis, BriefBlocksAreNotToldToSplit) {
  builder.spin(4, 4us);
  ran(0, 4);
  EXPECT_EQ(first_in_serial().cause, "none");
}

TEST_F(Diagnosis, LaunchesOnOneChainAreNotToldToFuse) {
  Range end = builder.triad(64);
  for (int i = 1; i < 10; ++i) end = builder.triad(end);
  for (int i = 0; i < 10; ++i) ran(3 * i, (3 * i) + 1);
  EXPECT_THAT(first_in_serial().remedy, HasSubstr("programmatic dependent launch"));
}

TEST_F(Diagnosis, LaunchesThatStartEarlyAreNotToldToDoSo) {
  Range end = builder.triad(64);
  for (int i = 1; i < 10; ++i) end = builder.triad(end);
  for (int i = 0; i < 10; ++i) ran(3 * i, (3 * i) + 1);
  Plan plan = plan_serial(problem()).front();
  for (StepId id = 1; id < plan.steps.size(); ++id) plan.steps[id].start = Start::early;
  const std::string stored = format_facts(facts_of(plan));
  EXPECT_THAT(stored, testing::ContainsRegex("\"early_launches\": ?9"));
  EXPECT_THAT(diagnose(parse_facts(stored), trace).front().remedy,
              StartsWith("Its launches already use programmatic dependent launch"));
}

TEST_F(Diagnosis, FatLaunchesAreNotToldToFuse) {
  std::vector<Step> steps;
  for (TaskId id = 0; id < 20; ++id) {
    builder.spin(4, 1us);
    if (id % 2 == 1) steps.emplace_back().tasks = {id - 1, id};
  }
  for (int i = 0; i < 20; ++i) ran(3 * (i - (i % 2)), (3 * (i - (i % 2))) + 1);
  EXPECT_THAT(diagnose(facts_of(Plan{"pairs", steps}), trace).front().remedy,
              StartsWith("Put the kernels in fewer fat launches"));
}

TEST_F(Diagnosis, ACopyCountsOnlyIfNoKernelOutlastsIt) {
  builder.spin(4, 100us);
  builder.copy(builder.input("from", 64, Space::pinned), builder.output("to", 64));
  ran(0, 100);
  timings.emplace_back();
  const auto first_with_copy_until = [&](std::uint64_t end_ns) {
    trace.timeline = {{.name = "spin", .end_ns = 100'000},
                      {.name = "copy", .activity = Activity::upload, .lane = 1, .end_ns = end_ns}};
    return diagnose(facts_of(plan_streams(problem()).front()), trace).front().cause;
  };
  EXPECT_EQ(first_with_copy_until(90'000), "long-tail");
  EXPECT_EQ(first_with_copy_until(110'000), "copies");
}

TEST_F(Diagnosis, ATraceThatDistortsTheRunIsNotRead) {
  builder.spin(4, 100us);
  ran(0, 100);
  row.trace_overhead_pct = 80;
  EXPECT_THAT(first_in_serial().evidence, HasSubstr("Tracing made the run 80% longer"));
  row.trace_overhead_pct = -41;
  EXPECT_THAT(first_in_serial().evidence, HasSubstr("Tracing made the run 41% shorter"));
  row.trace_overhead_pct = -20;
  EXPECT_EQ(first_in_serial().cause, "long-tail");
}

TEST_F(Diagnosis, ARunAsShortAsALaunchHasNoLimitUnlessTheHostIsSlow) {
  for (int i = 0; i < 2; ++i) builder.spin(1, 1us);
  ran(0, 1);
  ran(1, 2);
  EXPECT_EQ(first_in_serial().cause, "none");
  row.times.value().submit_us = 12;
  EXPECT_EQ(first_in_serial().evidence,
            "The host takes 12.0 us to queue 2 launches, and the GPU only 5.00 us to run them.");
}

TEST_F(Diagnosis, ARangeThatCannotHaveBeenTouchedIsNoBandwidth) {
  builder.spin(4, 100us);
  builder.mix.tasks[0].operands.push_back({builder.input("table", 75 * mebi)});
  ran(0, 100);
  EXPECT_THAT(first_in_serial().evidence, HasSubstr("come to 3.15 TB/s"));
  builder.mix.tasks[0].operands.push_back({builder.input("larger", 1024 * mebi)});
  EXPECT_EQ(first_in_serial().cause, "long-tail");
}

TEST_F(Diagnosis, OnlyRangesThatL2DoesNotHoldCrossTheBus) {
  constexpr double range_bytes = 4 * mebi;
  const Range shared = builder.input("shared", mebi);
  builder.triad(shared);
  builder.triad(shared);
  EXPECT_THAT(bus_bytes(Cache::cold), ElementsAre(3 * range_bytes, 2 * range_bytes));
  EXPECT_THAT(bus_bytes(Cache::warm), ElementsAre(0, 0));
  builder.triad(8 * mebi);
  EXPECT_THAT(bus_bytes(Cache::warm),
              ElementsAre(3 * range_bytes, 2 * range_bytes, 24 * range_bytes));
}

TEST_F(Diagnosis, AnyTraceOfAnyPlanGetsOneToThreeFindingsInWords) {
  for (unsigned seed = 1; seed < 40; ++seed) {
    SCOPED_TRACE(seed);
    draw(seed);
    if (builder.mix.tasks.empty()) continue;
    std::mt19937 random(seed);
    trace.tasks.clear();
    for (Task& task : builder.mix.tasks) {
      auto* launch = std::get_if<KernelLaunch>(&task.work);
      if (launch == nullptr) continue;
      launch->grid = {1 + static_cast<unsigned>(random() % (seed % 4 == 0 ? 3000 : 40))};
      const std::uint64_t start_ns = random() % 50000;
      std::vector<Interval>& blocks = trace.tasks.emplace_back(task.name).blocks;
      while (blocks.size() < task.blocks()) {
        const std::uint64_t at_ns = start_ns + (random() % 9000);
        blocks.push_back({0, random() % 140, at_ns, at_ns + (seed % 7 == 0 ? 0 : random() % 9000)});
      }
    }
    row = timed_row("m", "s", 70);
    for (const Plan& plan : {plan_streams(problem()).front(), plan_fat(problem()).front(),
                             plan_persistent(problem()).front()}) {
      const std::vector<Finding> findings = diagnose(facts_of(plan), trace);
      ASSERT_THAT(findings.size(), testing::AllOf(testing::Ge(1), testing::Le(3)));
      for (const Finding& finding : findings) {
        EXPECT_THAT(finding.evidence, testing::EndsWith("."));
        EXPECT_THAT(finding.evidence, Not(testing::ContainsRegex("nan|inf| -[0-9]")));
      }
    }
  }
}

TEST_F(Diagnosis, FourteenStreamsThatRunEightAtATimeWaitInQueues) {
  for (int i = 0; i < 14; ++i) builder.spin(1, 200us);
  for (int i = 0; i < 14; ++i) i < 8 ? ran(i, i + 200) : ran(198 + i, 398 + i);
  const std::vector<Finding> findings = diagnose(facts_of(plan_streams(problem()).front()), trace);
  EXPECT_THAT(findings, ElementsAre(Field(&Finding::cause, "hardware-queues")));
}

TEST_F(Diagnosis, EventsAroundEachKernelHideNoWaitInAQueue) {
  Plan plan{.summary = "", .steps = {}, .as_graph = true};
  for (std::size_t lane = 0; lane < 14; ++lane) {
    builder.mix.tasks.push_back({"before", EventNode()});
    builder.spin(1, 200us);
    builder.mix.tasks.push_back({"after", EventNode()});
    for (TaskId id = 3 * lane; id < 3 * (lane + 1); ++id) plan.steps.push_back({{id}, lane});
  }
  for (int i = 0; i < 14; ++i) i >= 6 ? ran(i - 6, i + 194) : ran(206 + i, 406 + i);
  timings.emplace_back();
  const Finding finding = diagnose(facts_of(plan), trace).front();
  EXPECT_EQ(finding.cause, "hardware-queues");
  EXPECT_THAT(finding.remedy, StartsWith("Record fewer events"));
}

TEST_F(Diagnosis, NoRemedyIsAdvisedThatTheSameRunMeasuredAsSlower) {
  for (int i = 0; i < 10; ++i) builder.spin(4, 1us);
  for (int i = 0; i < 10; ++i) ran(3 * i, (3 * i) + 1);
  const auto remedy_beside = [&](double fat_us, double graph_us, double auto_us) {
    RunFacts facts = serial_facts();
    add_rivals(std::vector{row, timed_row("m", "fat", fat_us), timed_row("m", "graph", graph_us),
                           timed_row("m", "auto", auto_us)},
               facts);
    return diagnose(parse_facts(format_facts(facts)), trace).front().remedy;
  };
  EXPECT_EQ(remedy_beside(9, 9, 9),
            "Fuse the small kernels into a fat kernel, or replay the launches as a CUDA graph.");
  EXPECT_EQ(remedy_beside(90, 9, 9), "Replay the launches as a CUDA graph.");
  EXPECT_EQ(remedy_beside(90, 90, 9),
            "Run it as auto does; fat and graph took more GPU or wall time.");
  EXPECT_EQ(remedy_beside(90, 90, 90),
            "None that was measured: fat and graph took more GPU or wall time.");
}

}  // namespace
}  // namespace fatkernel::test
