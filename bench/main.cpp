#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <exception>
#include <functional>
#include <set>

#include <fmt/chrono.h>
#include <fmt/format.h>
#include <unistd.h>

#include "bench/exit_code.hpp"
#include "bench/fixture.hpp"
#include "bench/options.hpp"
#include "bench/requests.hpp"
#include "bench/runner.hpp"
#include "bench/selection.hpp"
#include "harness/gpu/device.hpp"
#include "harness/model/errors.hpp"
#include "harness/report/result_folder.hpp"
#include "harness/report/terminal.hpp"
#include "harness/report/version.hpp"

namespace fatkernel::bench {
namespace {

/// Replaces the terminal's current line. A log or a pipe gets no progress.
void show_progress(const std::string& text) {
  if (isatty(STDERR_FILENO) != 0) fmt::print(stderr, "\r\033[K{}", text);
}

RunContext describe_run(const Options& options) {
  const Settings& settings = options.settings;
  const Wishes& wishes = settings.wishes;
  for (const int device : std::set(options.devices.begin(), options.devices.end())) {
    open_device(device);  // So that one that cannot be used is found before any work.
  }
  RunContext context{
      .gpu = open_device(options.device),
      .driver = driver_version(),
      .toolkit = toolkit_version(),
      .commit = commit,
      .date = fmt::format("{:%Y-%m-%dT%H:%M:%SZ}", fmt::gmtime(std::time(nullptr))),
      .settings = {
          {"filter", options.filter},
          {"cache", settings.caches.size() > 1 ? "both" : name_of(settings.caches.front())},
          {"streams", wishes.max_streams == no_limit ? "all" : std::to_string(wishes.max_streams)},
          {"partition", fmt::format("{}", fmt::join(options.partitions, ","))},
          {"optimize", wishes.objective == Objective::gpu ? "gpu" : "wall"},
          {"tune_seconds", fmt::format("{}", wishes.tune_seconds)},
          {"plan", options.plan.filename().string()},
          {"frames", std::to_string(settings.frames.count)},
          {"deadline_us", fmt::format("{}", settings.frames.deadline_us)},
          {"device", std::to_string(options.device)},
          {"devices", fmt::format("{}", fmt::join(settings.devices, ","))},
          {"repetitions", std::to_string(settings.repetitions)},
          {"max_seconds", fmt::format("{}", settings.stopping.max_seconds)}}};
  for (const char* name :
       {"CUDA_DEVICE_MAX_CONNECTIONS", "CUDA_LAUNCH_BLOCKING", "CUDA_MODULE_LOADING",
        "OMP_PROC_BIND", "OMP_WAIT_POLICY", "GOMP_SPINCOUNT"}) {
    const char* value = std::getenv(name);
    context.settings[name] = value != nullptr ? value : "unset";
  }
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

void print_error(const std::exception& error) {
  show_progress("");
  std::fprintf(stderr, "fatkernel-bench: %s\n", error.what());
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
  const StoredTraces traces =
      options.raw_traces ? StoredTraces::merged_and_raw : StoredTraces::merged;
  Runner runner(context.gpu, options.settings, options.out.empty() ? StoredTraces::none : traces,
                [&](const Experiment& experiment, std::size_t done) {
                  if (!options.format.empty()) return;  // Google Benchmark's lines are progress.
                  show_progress(fmt::format("[{}/{}] {}", done + 1, experiments.size(),
                                            experiment.prefix + experiment.suffix));
                });
  const std::string report =
      run_benchmarks(experiments, options, std::bind_front(&Runner::measurement, &runner));
  show_progress("");

  // The tables come first, so that a failure to write loses nothing that was measured.
  const Tables measured = runner.tables();
  fmt::print(screen, "{}", format_tables(measured));
  std::fflush(screen);
  const ExitCode code = exit_code_of(measured);
  try {
    if (!options.out.empty()) write_results(options.out, {context, measured}, runner.attached());
    if (!options.benchmark_out.empty()) write_files({{options.benchmark_out, report}});
  } catch (const InputError& error) {
    if (code != ExitCode::wrong_result) throw;
    print_error(error);  // A wrong result is the greater news, and keeps its code.
  }
  return code;
}

}  // namespace
}  // namespace fatkernel::bench

int main(int argc, char** argv) {
  namespace bench = fatkernel::bench;
  try {
    return static_cast<int>(bench::run(bench::parse_options(argc, argv)));
  } catch (const std::exception& error) {
    bench::print_error(error);
    return static_cast<int>(bench::exit_code_of(error));
  }
}
