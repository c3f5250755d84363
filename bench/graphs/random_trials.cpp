#include "bench/graphs/random_trials.hpp"

#include <algorithm>
#include <cstdio>
#include <functional>
#include <iterator>
#include <string>
#include <vector>

#include <fmt/core.h>

#include "bench/graphs/graph_verifier.hpp"
#include "bench/graphs/random_graph.hpp"
#include "harness/measure/timer.hpp"
#include "harness/measure/watchdog.hpp"
#include "harness/report/csv.hpp"
#include "harness/report/version.hpp"
#include "harness/runtime/graph_nodes.hpp"

namespace fatkernel::bench {
namespace {

/// Gives the time of a launch among many in a row, which includes what the host cannot keep up
/// with.
std::function<Sample()> back_to_back(const ReadyPlan& graph, double gpu_us, const Timer& timer) {
  const int launches = std::clamp(static_cast<int>(1000 / gpu_us), 1, 200);
  return [&graph, &timer, launches] {
    const Sample all = timer.run_freely([&](cudaStream_t stream) {
      for (int i = 0; i < launches; ++i) graph(stream);
    });
    return Sample{.gpu_us = all.wall_us / launches};
  };
}

/// Two instances of one small graph differ by up to 5%, and each keeps its speed.
constexpr std::size_t instances = 5;

struct Times {
  double original_us, optimized_us;
};

/// The graphs alternate between the two. Each time is the median of the instances' medians.
Times time_in_turns(const std::vector<ReadyPlan>& graphs,
                    const std::function<std::function<Sample()>(const ReadyPlan&)>& source_of) {
  std::vector<std::function<Sample()>> sources;
  std::ranges::transform(graphs, std::back_inserter(sources), source_of);
  std::vector<double> medians_us[2];
  std::size_t index = 0;
  for (const Samples& samples : sample_in_turns(sources, {.min_rounds = 7, .max_seconds = 0.08})) {
    medians_us[index++ % 2].push_back(summarize(samples).gpu_us.median);
  }
  for (std::vector<double>& medians : medians_us) std::ranges::sort(medians);
  return {medians_us[0][instances / 2], medians_us[1][instances / 2]};
}

std::vector<std::string> run_random_trial(unsigned seed, const DeviceSpec& device,
                                          cudaStream_t stream, Timer& timer) {
  const std::string name = fmt::format("random graph {}", seed);
  const Doing doing(name);
  const RandomGraph random = random_graph(seed);
  const examples::Program& program = random.program;
  const OptimizedGraph result = optimize(program.graph(), program.options);
  std::vector<ReadyPlan> graphs;
  for (std::size_t i = 0; i < instances; ++i) {
    graphs.push_back({replay(program.graph())});
    graphs.push_back({replay(result.graph())});
  }
  GraphVerifier(program, graphs[0], stream).verify(graphs[1], name);

  const Times single = time_in_turns(graphs, [&](const ReadyPlan& g) { return timer.source(g); });
  const Times loop = time_in_turns(
      graphs, [&](const ReadyPlan& g) { return back_to_back(g, single.original_us, timer); });
  const auto decimal = [](double value) { return fmt::format("{:.3f}", value); };
  return {std::to_string(seed),
          std::to_string(result.account().nodes_before),
          std::to_string(random.streams),
          fmt::format("{}", !program.options.buffers.empty()),
          fmt::format("{}", result.account().changed),
          decimal(single.original_us),
          decimal(single.optimized_us),
          decimal(single.original_us / single.optimized_us),
          decimal(loop.original_us / loop.optimized_us),
          protect_text(device.name),
          commit};
}

}  // namespace

void run_random_trials(unsigned first_seed, unsigned count, const DeviceSpec& device) {
  const Stream stream = make_stream();
  const Mix no_mix;  // No output is read before it is written, so nothing needs restoring.
  const MixMemory no_memory(no_mix);
  Timer timer(no_memory, stream.get(), Cache::warm, device);
  const auto print = [](const std::vector<std::string>& cells) {
    fmt::print("{}", format_csv_line(cells));
    std::fflush(stdout);
  };
  print({"seed", "nodes", "streams", "named", "changed", "original_us", "optimized_us", "speedup",
         "back_to_back_speedup", "device", "commit"});
  for (unsigned i = 0; i < count; ++i) {
    print(run_random_trial(first_seed + i, device, stream.get(), timer));
  }
}

}  // namespace fatkernel::bench
