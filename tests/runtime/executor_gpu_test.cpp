#include "bench/mix_builder.hpp"
#include "bench/random_mix.hpp"
#include "harness/measure/tracer.hpp"
#include "harness/plan/auto.hpp"
#include "harness/plan/check.hpp"
#include "harness/plan/lower.hpp"
#include "tests/support/forced_chains.hpp"
#include "tests/support/gpu_test.hpp"
#include "tests/support/random_mix.hpp"
#include "tests/support/test_kernels.hpp"

namespace fatkernel::test {
namespace {

class ExecutorGpu : public GpuTest {
 protected:
  /// Checks all that the planner could come up with, pruned or not, and each with a mutation.
  void expect_proposals_right(const Mix& mix,
                              const DeviceCode& used = bench::builtin_code()) const {
    const MixMemory memory(mix);
    const Verifier verifier(memory, used, stream);
    const Dependencies dependencies = find_dependencies(mix);
    const std::vector<TaskTiming> timings =
        Tracer(memory, used, stream, device.sm_count).time_tasks();
    const Problem problem{mix, dependencies, device, used.backend, {}, timings};
    const TaskAnalysis analysis(problem);
    std::size_t count = 0;
    propose_plans(analysis, true, [&](Plan plan) {
      const std::vector<Mutation> mutations = mutations_for(analysis, plan);
      if (++count % 2 == 0) mutations[count * 7 % mutations.size()](plan);
      check_plan(problem, plan);
      EXPECT_NO_THROW(verifier.verify(prepare(plan, memory, used))) << plan.summary;
    });
    EXPECT_GT(count, 0U);
  }

  bench::MixBuilder builder;
};

TEST_F(ExecutorGpu, RandomDependentMixesGiveSerialsOutputsEveryWay) {
  for (unsigned seed = 0; seed < 12; ++seed) {
    SCOPED_TRACE(seed);
    expect_right_every_way(random_mix(seed, 24), seed % 2 == 0 ? no_limit : 3);
  }
}

TEST_F(ExecutorGpu, EveryProposalForADependentMixGivesSerialsOutputs) {
  expect_proposals_right(random_mix(1, 10));
}

TEST_F(ExecutorGpu, BothBackEndsKnowWhichFormsABodyRulesOut) {
  for (const DeviceCode* used : {&quirky_code(), quirky_code().reference}) {
    EXPECT_EQ(used->backend.traits("cached_copy").no_loop, "");
    EXPECT_NE(used->backend.traits("quirky").no_loop, "");
    EXPECT_EQ(used->backend.traits("quirky").no_early_start, "");
  }
  // Only the splicer can give up the read-only cache.
  EXPECT_EQ(quirky_code().backend.traits("cached_copy").no_early_start, "");
  EXPECT_NE(quirky_code().reference->backend.traits("cached_copy").no_early_start, "");
}

TEST_F(ExecutorGpu, AKernelThatCannotLoopStillTakesTickets) {
  for (const Quirk quirk : {Quirk::early_return, Quirk::none, Quirk::early_return}) {
    add_quirky_task(builder.mix, quirk);
  }
  builder.mix.tasks[1].after = {0};
  builder.mix.tasks[2].after = {1};
  expect_proposals_right(builder.mix, quirky_code());
}

TEST_F(ExecutorGpu, AStepThatRunsBesideAnotherStillWaitsForWhatCameBeforeBothAndEndsLast) {
  if (!code().backend.overlaps_launches())
    GTEST_SKIP() << "programmatic dependent launch needs sm_90";
  const Range first = builder.spin(8, std::chrono::microseconds(300));
  const Range second = builder.spin(8, std::chrono::microseconds(300));
  builder.triad(first);
  builder.triad(second);
  const MixMemory memory(builder.mix);
  const Verifier verifier(memory, code(), stream);
  for (const bool as_graph : {false, true}) {
    const Plan plan{"",
                    {{.tasks = {0}},
                     {.tasks = {1}},
                     {.tasks = {2}, .start = Start::beside},
                     {.tasks = {3}, .start = Start::early}},
                    as_graph};
    check_plan({builder.mix, find_dependencies(builder.mix), device, code().backend}, plan);
    EXPECT_NO_THROW(verifier.verify(prepare(plan, memory, code()))) << as_graph;
  }
}

TEST_F(ExecutorGpu, TheOccupancyThatPlansAssumeIsCudas) {
  builder.bias_add(1);
  builder.triad(1);
  builder.sgemm(bench::Tile::large, 1);
  for (const Task& task : builder.mix.tasks) {
    const Plan plan{"", {{.tasks = {static_cast<TaskId>(&task - builder.mix.tasks.data())}}}};
    const Executable alone = lower(builder.mix, plan, code().backend);
    const void* const function = code().modules.function(alone, alone.kernels.at(0));
    const KernelTraits traits = code().backend.traits(task.what());
    for (const int threads : {33, 96, 256, 500}) {
      for (const std::size_t bytes : {0, 7000, 24000}) {
        int fit = 0;
        check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&fit, function, threads, bytes),
              "asking");
        EXPECT_EQ(occupancy(device, traits.registers, threads, traits.static_shared_bytes + bytes),
                  fit)
            << task.name << ", " << threads << " threads, " << bytes << " bytes";
      }
    }
  }
}

TEST_F(ExecutorGpu, AWarpWhoseLanesLeaveABodyAtDifferentTimesKeepsItsChainInOrder) {
  // The last turn of a thread's loop over 1008 elements is for half of one warp.
  constexpr std::size_t size = 1008;
  Range from = builder.input("even", size + 8);
  Range to = builder.input("odd", size + 8);
  for (int step = 0; step < 24; ++step) {
    builder.add(bench::bias_add_task("step" + std::to_string(step), Range{from.buffer, 0, size},
                                     Range{from.buffer, 8, size}, Range{to.buffer, 4, size}));
    std::swap(from, to);
  }
  builder.triad(builder.bias_add(builder.bias_add(builder.triad(18392))));
  const MixMemory memory(builder.mix);
  const Verifier verifier(memory, code(), stream);
  const Dependencies dependencies = find_dependencies(builder.mix);
  const Problem problem{builder.mix, dependencies, device, code().backend};
  for (const std::size_t piece_threads : {0U, 32U, 64U, 128U}) {
    for (const bool prefetch : {false, true}) {
      const Plan plan = forced_chains(problem, 4, prefetch, piece_threads);
      ASSERT_EQ(plan.steps.at(0).form, Form::chains);
      EXPECT_NO_THROW(verifier.verify(prepare(plan, memory, code()))) << piece_threads;
    }
  }
}

/// Most of its time goes to assembling, which tests that run side by side share out.
class ExecutorStressGpu : public ExecutorGpu, public testing::WithParamInterface<unsigned> {};

TEST_P(ExecutorStressGpu, EveryProposalForManyRandomMixesGivesSerialsOutputs) {
  for (const unsigned seed : {GetParam(), GetParam() + 1}) {
    SCOPED_TRACE(seed);
    expect_proposals_right(random_mix(seed, 24));
    builder = {};
    bench::add_random_mix(builder, seed, 24);
    expect_proposals_right(builder.mix);
  }
}

INSTANTIATE_TEST_SUITE_P(Seeds, ExecutorStressGpu, testing::Range(100U, 120U, 2U));

TEST_F(ExecutorGpu, WaitsForSlowProducersOnOtherLanes) {
  // Without the edges across lanes, the readers would run long before the spins have written.
  const Range quick = builder.spin(8, std::chrono::microseconds(100));
  const Range slow = builder.spin(8, std::chrono::microseconds(600));
  builder.bias_add(quick, slow);
  builder.triad(slow);
  builder.triad(slow);
  expect_right_every_way(builder.mix);
  expect_proposals_right(builder.mix);
}

TEST_F(ExecutorGpu, AllStreamsRejoinInsideTheCallersCapture) {
  builder.triad(100);
  builder.spin(1, std::chrono::microseconds(200));
  builder.triad(builder.saxpy(100));
  const MixMemory memory(builder.mix);
  const Verifier verifier(memory, code(), stream);
  const Plan plan =
      plan_streams({builder.mix, find_dependencies(builder.mix), device, code().backend}).at(0);
  const Enqueue work = prepare(plan, memory, code());

  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal), "starting");
  work(stream);
  cudaGraph_t captured = nullptr;
  check(cudaStreamEndCapture(stream, &captured), "ending");  // Fails if a stream did not rejoin.
  const Graph graph(captured);
  std::size_t roots = 0;
  check(cudaGraphGetRootNodes(captured, nullptr, &roots), "counting roots");
  EXPECT_EQ(roots, 3U);
  cudaGraphExec_t instance = nullptr;
  check(cudaGraphInstantiate(&instance, captured), "instantiating");
  const GraphExec replay(instance);
  EXPECT_NO_THROW(
      verifier.verify([&](cudaStream_t s) { check(cudaGraphLaunch(instance, s), ""); }));
}

TEST_F(ExecutorGpu, ALibraryCallKeepsItsPlaceBetweenKernels) {
  const Range from = builder.spin(64, std::chrono::microseconds(200));
  const Range to = builder.input("copy", 64);
  const LibraryCall copy = [](void* on, std::span<float* const> operands) {
    check(cudaMemcpyAsync(operands[1], operands[0], 64 * sizeof(float), cudaMemcpyDeviceToDevice,
                          static_cast<cudaStream_t>(on)),
          "copying");
  };
  builder.mix.tasks.push_back({"copy", copy, {{from, Access::read}, {to, Access::write}}});
  builder.triad(to);
  builder.bias_add(to);
  expect_right_every_way(builder.mix);
  expect_proposals_right(builder.mix);
}

TEST_F(ExecutorGpu, TheReferenceChargesOnlyForTheBodiesAskedFor) {
  EXPECT_LE(code().reference->backend.fusion_cost({"bias_add"}).registers, 32);
  EXPECT_LE(code().reference->backend.fusion_cost({"bias_add", "triad", "sgemm_small"}).registers,
            64);
  EXPECT_GT(code().reference->backend.fusion_cost({"bias_add", "sgemm_large"}).registers, 64);
  EXPECT_EQ(code().reference->backend.fusion_cost({"bias_add", "other"}).refusal,
            "no compiled group holds bias_add, other");
}

}  // namespace
}  // namespace fatkernel::test
