// What does a launch cost, the first time and by each method? These rows join timing_traps.
#include <chrono>

#include <fmt/core.h>

#include "bench/study.hpp"
#include "bench/study_tasks.hpp"
#include "harness/support/stopwatch.hpp"

namespace fatkernel::bench {
namespace {

constexpr unsigned small_kernel_rounds = 16;

void add_small_kernel(MixBuilder& builder, const DeviceSpec& /*device*/) {
  const Range in = builder.input("in", 16384);
  builder.add(iterate_task("iterate", small_kernel_rounds, in, builder.output("out", in.size)));
}

/// A kernel has one first launch in a process, so each figure is a single sample.
void time_first_launch(const MeasurementContext& context, std::span<const Subject> subjects) {
  const std::vector<Operand>& operands = context.memory.mix().tasks.front().operands;
  const auto [in, out] = std::pair(operands[0].range, operands[1].range);
  for (const char* column : {"first_launch_us", "second_launch_us"}) {
    context.verifier.reset();
    const Stopwatch stopwatch;
    launch_unloaded_iterate(small_kernel_rounds, context.memory.address(in),
                            context.memory.address(out), out.size, context.stream);
    check(cudaStreamSynchronize(context.stream), "waiting for a first launch");
    subjects.front().row.extras[column] = stopwatch.microseconds();
    context.verifier.check_outputs();
  }
}

/// As near to empty as can be verified: one block, which writes one word. With `raw`, the launch is
/// not the executor's.
void add_empty_kernels(MixBuilder& builder, std::size_t count, LibraryCall (*raw)()) {
  for (std::size_t i = 0; i < count; ++i) {
    builder.spin(1, std::chrono::nanoseconds(0));
    if (raw != nullptr) builder.mix.tasks.back().work = raw();
  }
}

Strategy one_branch(const char* name) {
  return one_plan(name, [](const Problem& problem) {
    return Plan{"1 branch", plan_serial(problem).front().steps, true};
  });
}

void per_kernel(const Times& times, Row& row) {
  const auto kernels = static_cast<double>(row.tasks);
  row.extras = {{"gpu_us_each", times.gpu_us.median / kernels},
                {"submit_us_each", times.submit_us / kernels}};
}

}  // namespace

std::vector<Experiment> launch_costs_study() {
  std::vector<Experiment> study = {study_point("timing_traps", "first_launch", "", add_small_kernel,
                                               {{"synced_clock", plan_serial}},
                                               followed_by(time_first_launch))};
  for (const std::size_t count : {1, 100}) {
    const auto add = [&](LibraryCall (*raw)(), std::vector<Strategy> methods) {
      study.push_back(study_point(
          "timing_traps", "empty", fmt::format("kernels={}", count),
          [=](MixBuilder& builder, const DeviceSpec&) { add_empty_kernels(builder, count, raw); },
          std::move(methods)));
      study.back().add_extras = per_kernel;
    };
    add(launch_by_chevrons, {{"chevrons", plan_serial}});
    add(launch_by_driver, {{"driver", plan_serial}});
    add(nullptr, {{"runtime", plan_serial},
                  with_early_starts("programmatic", plan_serial),
                  streams_up_to("streams8", 8),
                  one_branch("graph_chain"),
                  {"graph", plan_graph},
                  strategies_named({"fat"}).front(),
                  strategies_named({"persistent"}).front()});
  }
  return study;
}

}  // namespace fatkernel::bench
