#include "bench/graphs/random_trials.hpp"

#include <algorithm>
#include <cstdio>
#include <functional>
#include <string>
#include <vector>

#include <fmt/core.h>

#include "bench/graphs/graph_verifier.hpp"
#include "bench/graphs/random_graph.hpp"
#include "harness/measure/timer.hpp"
#include "harness/measure/watchdog.hpp"
#include "harness/report/csv.hpp"
#include "harness/report/version.hpp"

namespace fatkernel::bench {
namespace {

/// Gives the time of a launch among many in a row, which includes what the host cannot keep up
/// with.
std::function<Sample()> back_to_back(const ReadyPlan& graph, double gpu_us, const Timer& timer) {
  const int launches = std::clamp(static_cast<int>(2000 / gpu_us), 1, 200);
  return [&graph, &timer, launches] {
    const Sample all = timer.run_freely([&](cudaStream_t stream) {
      for (int i = 0; i < launches; ++i) graph(stream);
    });
    return Sample{.gpu_us = all.wall_us / launches};
  };
}

/// The median of each.
std::vector<double> time_in_turns(const std::vector<std::function<Sample()>>& sources) {
  std::vector<double> medians_us;
  for (const Samples& samples : sample_in_turns(sources, {.min_rounds = 15, .max_seconds = 0.06})) {
    medians_us.push_back(summarize(samples).gpu_us.median);
  }
  return medians_us;
}

std::vector<std::string> run_random_trial(unsigned seed, const DeviceSpec& device,
                                          cudaStream_t stream, Timer& timer) {
  const std::string name = fmt::format("random graph {}", seed);
  const Doing doing(name);
  const RandomGraph random = random_graph(seed);
  const examples::Program& program = random.program;
  const OptimizedGraph result = optimize(program.graph(), program.options);
  const ReadyPlan original = replay(program.graph());
  const ReadyPlan optimized = replay(result.graph());
  GraphVerifier(program, original, stream).verify(optimized, name);

  const std::vector<double> gpu_us =
      time_in_turns({timer.source(original), timer.source(optimized)});
  const std::vector<double> loop_us = time_in_turns(
      {back_to_back(original, gpu_us[0], timer), back_to_back(optimized, gpu_us[0], timer)});
  const auto decimal = [](double value) { return fmt::format("{:.3f}", value); };
  return {std::to_string(seed),
          std::to_string(result.account().nodes_before),
          std::to_string(random.streams),
          fmt::format("{}", !program.options.buffers.empty()),
          fmt::format("{}", result.account().changed),
          decimal(gpu_us[0]),
          decimal(gpu_us[1]),
          decimal(gpu_us[0] / gpu_us[1]),
          decimal(loop_us[0] / loop_us[1]),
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
