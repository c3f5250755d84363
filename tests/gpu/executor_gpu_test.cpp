#include "bench/mix_builder.hpp"
#include "tests/support/gpu_test.hpp"
#include "tests/support/random_mix.hpp"

namespace fatkernel::test {
namespace {

class ExecutorGpu : public GpuTest {
 protected:
  const Fuser& fuser = bench::builtin_fuser();
  bench::MixBuilder builder;
};

TEST_F(ExecutorGpu, RandomDependentMixesGiveSerialsOutputsEveryWay) {
  for (unsigned seed = 0; seed < 12; ++seed) {
    SCOPED_TRACE(seed);
    expect_right_every_way(random_mix(seed, 24), seed % 2 == 0 ? no_limit : 3);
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
}

TEST_F(ExecutorGpu, TheFuserChargesOnlyForTheBodiesAskedFor) {
  EXPECT_LE(fuser.quote({"bias_add"}).registers, 32);
  EXPECT_LE(fuser.quote({"bias_add", "triad", "sgemm_small"}).registers, 64);
  EXPECT_GT(fuser.quote({"bias_add", "sgemm_large"}).registers, 64);
  EXPECT_EQ(fuser.quote({"bias_add", "other"}).refusal, "no compiled group holds bias_add, other");
}

}  // namespace
}  // namespace fatkernel::test
