#include "frontend/results.hpp"

#include <algorithm>
#include <cstdlib>
#include <ctime>
#include <iterator>

#include <fmt/chrono.h>
#include <fmt/format.h>

#include "frontend/console.hpp"
#include "frontend/exit_code.hpp"
#include "harness/gpu/device.hpp"
#include "harness/report/result_folder.hpp"
#include "harness/report/version.hpp"

namespace fatkernel::frontend {

RunContext open_run(const RunOptions& options) {
  const Settings& settings = options.settings;
  const Wishes& wishes = settings.wishes;
  RunContext context{
      .gpu = open_device(options.device),
      .driver = driver_version(),
      .toolkit = toolkit_version(),
      .commit = commit,
      .date = fmt::format("{:%Y-%m-%dT%H:%M:%SZ}", fmt::gmtime(std::time(nullptr))),
      .settings = {
          {"cache", settings.caches.size() > 1 ? "both" : name_of(settings.caches.front())},
          {"streams", wishes.max_streams == no_limit ? "all" : std::to_string(wishes.max_streams)},
          {"partition", fmt::format("{}", fmt::join(options.partitions, ","))},
          {"optimize", wishes.objective == Objective::gpu ? "gpu" : "wall"},
          {"tune_seconds", fmt::format("{}", wishes.tune_seconds)},
          {"plan", options.plan.filename().string()},
          {"device", std::to_string(options.device)},
          {"max_seconds", fmt::format("{}", settings.stopping.max_seconds)}}};
  record_environment({"CUDA_DEVICE_MAX_CONNECTIONS", "CUDA_LAUNCH_BLOCKING", "CUDA_MODULE_LOADING"},
                     context);
  return context;
}

void record_environment(std::initializer_list<const char*> names, RunContext& context) {
  for (const char* name : names) {
    const char* value = std::getenv(name);
    context.settings[name] = value != nullptr ? value : "unset";
  }
}

void attach_files(const RunOptions& options, const Mix& mix,
                  std::span<const Measurement> measurements, std::vector<File>& attached) {
  if (options.out.empty()) return;
  for (const Measurement& measurement : measurements) {
    const Row& row = measurement.row;
    if (measurement.trace && row.cache == measurements.front().row.cache) {
      std::ranges::move(trace_files(row, *measurement.trace, options.raw_traces),
                        std::back_inserter(attached));
    }
    if (measurement.plan) {
      attached.push_back(plan_file(row, mix, *measurement.plan, measurement.candidates));
    }
  }
}

ExitCode conclude(const Tables& tables, std::FILE* screen, const std::string& text,
                  const std::function<void()>& write) {
  clear_progress();
  fmt::print(screen, "{}", text);
  std::fflush(screen);
  const ExitCode code = exit_code_of(tables);
  try {
    write();
  } catch (const InputError& error) {
    if (code != ExitCode::wrong_result) throw;
    print_message(error.what());  // A wrong result is the greater news, and keeps its code.
  }
  return code;
}

}  // namespace fatkernel::frontend
