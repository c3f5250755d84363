// How do the time and memory of planning, or of every stage on the host, grow with the number of
// tasks? Prints a CSV. It plans for a nominal H100 without tuning, so it needs no GPU.
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include <fmt/core.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench/declared_costs.hpp"
#include "bench/experiment.hpp"
#include "bench/planning/stages.hpp"
#include "bench/planning/usage.hpp"
#include "bench/random_mix.hpp"
#include "harness/plan/check.hpp"
#include "harness/support/stopwatch.hpp"
#include "tools/common/console.hpp"

namespace fatkernel::bench {
namespace {

constexpr const char* help = R"(Usage: planning-bench [--stages [TASKS]]
Prints a CSV of the time and memory that planning takes at 1,000, 10,000 and 100,000 tasks.
  --stages   The CPU time and peak memory of each stage from a mix file to the report instead.
  TASKS      Only this one of those sizes, as in `planning-bench --stages 1000`.
)";

constexpr std::size_t task_counts[] = {1'000, 10'000, 100'000};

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

void measure(const Shape& shape, std::size_t tasks) {
  const double start_mb = peak_mb();
  MixBuilder builder;
  shape.add_tasks(builder, tasks);
  const double mix_mb = peak_mb() - start_mb;
  const Stopwatch stopwatch;
  const Dependencies dependencies = find_dependencies(builder.mix);
  const DeviceSpec device = nominal_h100();
  const Problem problem{builder.mix, dependencies, device, declared_costs(), {.tune_seconds = 0}};
  const std::vector<Plan> plans = plan_auto(problem);
  const double seconds = stopwatch.seconds();
  const double total_mb = peak_mb() - start_mb;
  check_plan(problem, plans.front());
  fmt::print("{},{},{},{:.4f},{:.1f},{:.1f}\n", shape.name, tasks, plans.front().steps.size(),
             seconds, mix_mb, total_mb);
}

/// A process's peak memory never falls, so each case gets a process.
void measure_in_child(const std::function<void()>& work) {
  std::fflush(stdout);
  const pid_t child = fork();
  if (child == 0) {
    std::exit(frontend::run_program([&] {
      work();
      return ExitCode::success;
    }));
  }
  int status = 0;
  if (child < 0 || waitpid(child, &status, 0) != child || status != 0) {
    throw InputError("a case could not be measured");
  }
}

void print_planning() {
  fmt::print("shape,tasks,launches,plan_s,mix_mb,peak_mb\n");
  for (const Shape shape : {Shape{"swarm", add_swarm}, Shape{"100 chains", add_chains<100>},
                            Shape{"1 chain", add_chains<1>}, Shape{"random", add_random},
                            Shape{"10000 block shapes", add_varied}}) {
    for (const std::size_t tasks : task_counts) measure_in_child([&] { measure(shape, tasks); });
  }
}

void print_stages(std::span<const std::size_t> sizes) {
  fmt::print("{}", stages_header);
  for (const MixText& text : mix_texts()) {
    for (const std::size_t tasks : sizes) measure_in_child([&] { measure_stages(text, tasks); });
  }
}

/// Those that the arguments ask `--stages` for.
std::span<const std::size_t> stage_sizes(const std::vector<std::string>& arguments) {
  if (arguments == std::vector<std::string>{"--stages"}) return task_counts;
  for (const std::size_t& tasks : task_counts) {
    if (arguments == std::vector<std::string>{"--stages", std::to_string(tasks)})
      return {&tasks, 1};
  }
  throw InputError(fmt::format("these arguments are not understood\n{}", help));
}

ExitCode run(const std::vector<std::string>& arguments) {
  if (arguments.empty()) {
    print_planning();
  } else if (arguments.front() == "--help") {
    fmt::print("{}", help);
  } else {
    print_stages(stage_sizes(arguments));
  }
  return ExitCode::success;
}

}  // namespace
}  // namespace fatkernel::bench

int main(int argc, char** argv) {
  return fatkernel::frontend::run_program(
      [&] { return fatkernel::bench::run({argv + 1, argv + argc}); });
}
