// How do the time and memory of planning grow with the number of tasks? Prints a CSV. It plans for
// a nominal H100 without tuning, so it needs no GPU.
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <string_view>
#include <vector>

#include <fmt/core.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench/declared_costs.hpp"
#include "bench/experiment.hpp"
#include "bench/random_mix.hpp"
#include "harness/model/stopwatch.hpp"
#include "harness/plan/check.hpp"

namespace fatkernel::bench {
namespace {

struct Shape {
  const char* name;
  void (*add_tasks)(MixBuilder& builder, std::size_t tasks);
};

template <std::size_t width>
void add_chains(MixBuilder& builder, std::size_t tasks) {
  std::vector<Range> ends(width);
  for (std::size_t task = 0; task < tasks; ++task) {
    Range& end = ends[task % width];
    end = task < width ? builder.bias_add(16384) : builder.triad(end);
  }
}

/// Each task has a size of shared memory that few others have.
void add_varied(MixBuilder& builder, std::size_t tasks) {
  for (std::size_t task = 0; task < tasks; ++task) {
    builder.bias_add(16384);
    std::get<KernelLaunch>(builder.mix.tasks.back().work).dynamic_shared_bytes =
        4 * (task % 10'000);
  }
}

void add_random(MixBuilder& builder, std::size_t tasks) { add_random_mix(builder, 2, tasks); }

double peak_mb() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return static_cast<double>(usage.ru_maxrss) * 1024 / 1e6;
}

void measure(const Shape& shape, std::size_t tasks) {
  MixBuilder builder;
  shape.add_tasks(builder, tasks);
  const double mix_mb = peak_mb();
  const Stopwatch stopwatch;
  const Dependencies dependencies = find_dependencies(builder.mix);
  const DeviceSpec device = nominal_h100();
  const Problem problem{builder.mix, dependencies, device, declared_costs(), {.tune_seconds = 0}};
  const std::vector<Plan> plans = plan_auto(problem);
  const double seconds = stopwatch.seconds();
  const double total_mb = peak_mb();
  check_plan(problem, plans.front());
  fmt::print("{},{},{},{:.4f},{:.1f},{:.1f}\n", shape.name, tasks, plans.front().steps.size(),
             seconds, mix_mb, total_mb);
}

/// A process's peak memory never falls, so each case gets a process.
bool measure_in_child(const Shape& shape, std::size_t tasks) {
  std::fflush(stdout);
  const pid_t child = fork();
  if (child == 0) {
    measure(shape, tasks);
    std::exit(0);
  }
  int status = 0;
  return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

}  // namespace
}  // namespace fatkernel::bench

int main(int argc, char** argv) try {
  using namespace fatkernel::bench;
  if (argc > 1) {
    std::puts(
        "Usage: planning-bench\nPrints a CSV of the time and memory that planning takes. It has no "
        "flags.");
    return std::string_view(argv[1]) == "--help" ? 0 : 2;
  }
  fmt::print("shape,tasks,launches,plan_s,mix_mb,peak_mb\n");
  for (const Shape shape : {Shape{"swarm", add_swarm}, Shape{"100 chains", add_chains<100>},
                            Shape{"1 chain", add_chains<1>}, Shape{"random", add_random},
                            Shape{"10000 block shapes", add_varied}}) {
    for (const std::size_t tasks : {1'000, 10'000, 100'000}) {
      if (!measure_in_child(shape, tasks)) return 1;
    }
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "planning-bench: %s\n", error.what());
  return 1;
}
