#include <cstdio>
#include <functional>
#include <set>

#include <fmt/format.h>

#include "bench/fixture.hpp"
#include "bench/options.hpp"
#include "bench/requests.hpp"
#include "bench/runner.hpp"
#include "bench/selection.hpp"
#include "harness/measure/run_context.hpp"
#include "harness/report/result_folder.hpp"
#include "harness/report/terminal.hpp"
#include "harness/runtime/device.hpp"
#include "tools/common/console.hpp"
#include "tools/common/results.hpp"

namespace fatkernel::bench {
namespace {

RunContext describe_run(const Options& options) {
  const Settings& settings = options.settings;
  for (const int device : std::set(options.devices.begin(), options.devices.end())) {
    open_device(device);  // So that one that cannot be used is found before any work.
  }
  RunContext context = frontend::open_run(options);
  context.settings.insert({{"filter", options.filter},
                           {"frames", std::to_string(options.frames.count)},
                           {"deadline_us", fmt::format("{}", options.frames.deadline_us)},
                           {"devices", fmt::format("{}", fmt::join(options.study_devices(), ","))},
                           {"repetitions", std::to_string(settings.repetitions)}});
  record_environment({"OMP_PROC_BIND", "OMP_WAIT_POLICY", "GOMP_SPINCOUNT"}, context);
  return context;
}

void list(const std::vector<Experiment>& experiments) {
  for (const Experiment& experiment : experiments) {
    for (const Cache cache : experiment.caches) {
      for (const Strategy& strategy : experiment.strategies) {
        fmt::print("{}\n", benchmark_name(experiment, strategy, cache));
      }
    }
  }
}

ExitCode run(const Options& options) {
  if (!options.message.empty()) {
    fmt::print("{}", options.message);
    return ExitCode::success;
  }
  const std::vector<Experiment> experiments = requested_experiments(options);
  if (options.list) {
    list(experiments);
    return ExitCode::success;
  }
  std::set<std::string> tables;
  for (const Experiment& experiment : experiments) tables.insert(experiment.table);
  if (!options.out.empty()) require_writable_results(options.out, tables);
  if (!options.benchmark_out.empty()) require_writable(options.benchmark_out);

  const RunContext context = describe_run(options);
  std::FILE* const screen = options.format.empty() ? stdout : stderr;
  fmt::print(screen, "Measuring on {}\n\n", format_context(context));
  const Watchdog watchdog = frontend::start_watchdog(options.timeout_seconds);
  Runner runner(context.gpu, options, [&](const Experiment& experiment, std::size_t done) {
    if (!options.format.empty()) return;  // Google Benchmark's lines are progress.
    frontend::show_progress(done, experiments.size(), experiment.prefix + experiment.suffix);
  });
  const std::string report =
      run_benchmarks(experiments, options, std::bind_front(&Runner::measurement, &runner));
  const Tables measured = runner.tables();
  return frontend::conclude(measured, screen, format_tables(measured), [&] {
    if (!options.out.empty()) write_results(options.out, {context, measured}, runner.attached());
    if (!options.benchmark_out.empty()) write_files({{options.benchmark_out, report}});
  });
}

}  // namespace
}  // namespace fatkernel::bench

int main(int argc, char** argv) {
  namespace bench = fatkernel::bench;
  return fatkernel::frontend::run_program(
      [&] { return bench::run(bench::parse_options(argc, argv)); });
}
