#include "bench/graphs/update_trial.hpp"

#include <string>
#include <vector>

#include <fmt/core.h>

#include "harness/measure/watchdog.hpp"
#include "harness/model/errors.hpp"
#include "harness/model/statistics.hpp"
#include "harness/runtime/graph_nodes.hpp"
#include "harness/runtime/runtime.hpp"
#include "harness/support/stopwatch.hpp"

namespace fatkernel::bench {

UpdateTimes run_update_trial(const examples::Program& program, const GraphOptions& options,
                             const GraphVerifier& original, cudaStream_t stream) {
  constexpr int steps = 41;
  // Verifying takes far longer than a step, and leaves the host's caches cold for the next one.
  constexpr int steps_between_checks = 10;

  const OptimizedGraph result = optimize(program.graph(), options);
  const GraphExec optimized = instantiate(result.graph(), program.instance_flags);
  const GraphExec plain = instantiate(program.graph(), program.instance_flags);
  std::vector<double> optimized_us;
  std::vector<double> plain_us;
  for (int step = 1; step <= steps; ++step) {
    {
      // As in the program's own loop, each instance has run since its last update.
      const GpuWait wait;
      launch_graph(optimized, stream);
      launch_graph(plain, stream);
      check(cudaStreamSynchronize(stream), "running a step");
    }
    // Each update gets a capture of its own, so that neither finds a graph that the other has read.
    const examples::SharedGraph graph = program.capture_step(step);
    std::string why_not;
    const Stopwatch optimized_watch;
    const bool is_updated = result.update(optimized.get(), graph.get(), why_not);
    optimized_us.push_back(optimized_watch.microseconds());
    if (!is_updated) throw WrongResultError(fmt::format("step {} is refused: {}", step, why_not));

    const examples::SharedGraph twin = program.capture_step(step);
    cudaGraphExecUpdateResultInfo outcome{};
    const Stopwatch plain_watch;
    const cudaError_t code = cudaGraphExecUpdate(plain.get(), twin.get(), &outcome);
    plain_us.push_back(plain_watch.microseconds());
    check(code, "updating an instance of the original graph");

    if (step % steps_between_checks != 1) continue;
    original.reset();  // Against the first, random values, a missed write shows.
    GraphVerifier(program, {replay(graph.get())}, stream)
        .verify({[&](cudaStream_t on) { launch_graph(optimized, on); }},
                fmt::format("the instance updated to step {}", step));
  }
  const auto nodes = static_cast<double>(result.account().nodes_before);
  return {summarize(optimized_us).median / nodes, summarize(plain_us).median / nodes};
}

}  // namespace fatkernel::bench
