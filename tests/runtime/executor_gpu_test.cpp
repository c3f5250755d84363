#include "bench/mix_builder.hpp"
#include "bench/random_mix.hpp"
#include "harness/measure/tracer.hpp"
#include "harness/plan/check.hpp"
#include "harness/plan/mutations.hpp"
#include "harness/plan/proposals.hpp"
#include "tests/support/gpu_test.hpp"
#include "tests/support/random_mix.hpp"
#include "tests/support/test_kernels.hpp"

namespace fatkernel::test {
namespace {

class ExecutorGpu : public GpuTest {
 protected:
  /// Checks all that the planner could come up with, pruned or not, and each with a mutation.
  void expect_proposals_right(const Mix& mix, const Fuser& used = bench::builtin_fuser()) const {
    const MixMemory memory(mix);
    const Verifier verifier(memory, used, stream);
    const Dependencies dependencies = find_dependencies(mix);
    const std::vector<TaskTiming> timings =
        Tracer(memory, used, verifier, stream, device.sm_count).time_tasks();
    const Problem problem{mix, dependencies, device, used, {}, timings};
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

  const Fuser& fuser = bench::builtin_fuser();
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

TEST_F(ExecutorGpu, TheFuserKnowsWhichFormsABodyRulesOut) {
  const KernelTraits cached = quirky_fuser().traits("cached_copy");
  const KernelTraits quirky = quirky_fuser().traits("quirky");
  EXPECT_TRUE(cached.no_loop.empty() && !cached.no_early_start.empty());
  EXPECT_TRUE(!quirky.no_loop.empty() && quirky.no_early_start.empty());
}

TEST_F(ExecutorGpu, AKernelThatCannotLoopStillTakesTickets) {
  for (const Quirk quirk : {Quirk::early_return, Quirk::none, Quirk::early_return}) {
    add_quirky_task(builder.mix, quirk);
  }
  builder.mix.tasks[1].after = {0};
  builder.mix.tasks[2].after = {1};
  expect_proposals_right(builder.mix, quirky_fuser());
}

TEST_F(ExecutorGpu, AStepThatRunsBesideAnotherStillWaitsForWhatCameBeforeBothAndEndsLast) {
  if (!fuser.overlaps_launches()) GTEST_SKIP() << "programmatic dependent launch needs sm_90";
  const Range first = builder.spin(8, std::chrono::microseconds(300));
  const Range second = builder.spin(8, std::chrono::microseconds(300));
  builder.triad(first);
  builder.triad(second);
  const MixMemory memory(builder.mix);
  const Verifier verifier(memory, fuser, stream);
  for (const bool as_graph : {false, true}) {
    const Plan plan{"",
                    {{.tasks = {0}},
                     {.tasks = {1}},
                     {.tasks = {2}, .start = Start::beside},
                     {.tasks = {3}, .start = Start::early}},
                    as_graph};
    check_plan({builder.mix, find_dependencies(builder.mix), device, fuser}, plan);
    EXPECT_NO_THROW(verifier.verify(prepare(plan, memory, fuser))) << as_graph;
  }
}

TEST_F(ExecutorGpu, TheOccupancyThatPlansAssumeIsCudas) {
  builder.bias_add(1);
  builder.triad(1);
  builder.sgemm(bench::Tile::large, 1);
  for (const Task& task : builder.mix.tasks) {
    const Launch launch = fuser.alone({task.launch(), task.launch()->arguments, nullptr}, {});
    for (const int threads : {33, 96, 256, 500}) {
      for (const std::size_t bytes : {0, 7000, 40000}) {
        int fit = 0;
        check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&fit, launch.kernel, threads, bytes),
              "asking");
        EXPECT_EQ(occupancy(device, fuser.traits(task.launch()->kernel).registers, threads, bytes),
                  fit)
            << task.name << ", " << threads << " threads, " << bytes << " bytes";
      }
    }
  }
}

class ExecutorStressGpu : public ExecutorGpu {};

TEST_F(ExecutorStressGpu, EveryProposalForManyRandomMixesGivesSerialsOutputs) {
  for (unsigned seed = 100; seed < 120; ++seed) {
    SCOPED_TRACE(seed);
    expect_proposals_right(random_mix(seed, 24));
    builder = {};
    bench::add_random_mix(builder, seed, 24);
    expect_proposals_right(builder.mix);
  }
}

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
  const Verifier verifier(memory, fuser, stream);
  const Plan plan =
      plan_streams({builder.mix, find_dependencies(builder.mix), device, fuser}).at(0);
  const Enqueue work = prepare(plan, memory, fuser);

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

TEST_F(ExecutorGpu, TheFuserChargesOnlyForTheBodiesAskedFor) {
  EXPECT_LE(fuser.fusion_cost({"bias_add"}).registers, 32);
  EXPECT_LE(fuser.fusion_cost({"bias_add", "triad", "sgemm_small"}).registers, 64);
  EXPECT_GT(fuser.fusion_cost({"bias_add", "sgemm_large"}).registers, 64);
  EXPECT_EQ(fuser.fusion_cost({"bias_add", "other"}).refusal,
            "no compiled group holds bias_add, other");
}

}  // namespace
}  // namespace fatkernel::test
