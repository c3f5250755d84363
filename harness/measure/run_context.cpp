#include "harness/measure/run_context.hpp"

#include <cstdlib>
#include <ctime>
#include <fstream>

#include <fmt/chrono.h>

#include "harness/runtime/device.hpp"

namespace fatkernel {

RunContext describe_run(const DeviceSpec& gpu, const Settings& settings,
                        const std::string& commit) {
  const PlannerOptions& planner = settings.planner;
  int index = 0;
  check(cudaGetDevice(&index), "finding the current GPU");
  RunContext context{
      .gpu = gpu,
      .driver = driver_version(),
      .toolkit = toolkit_version(),
      .commit = commit,
      .date = fmt::format("{:%Y-%m-%dT%H:%M:%SZ}", fmt::gmtime(std::time(nullptr))),
      .settings = {
          {"cache", settings.caches.size() > 1 ? "both" : name_of(settings.caches.front())},
          {"streams",
           planner.max_streams == no_limit ? "all" : std::to_string(planner.max_streams)},
          {"partition", ""},
          {"optimize", planner.objective == Objective::gpu ? "gpu" : "wall"},
          {"tune_seconds", fmt::format("{}", planner.tune_seconds)},
          {"plan", ""},
          {"device", std::to_string(index)},
          {"set_ups", std::to_string(settings.set_ups)},
          {"max_seconds", fmt::format("{}", settings.stopping.max_seconds)}}};
  std::ifstream("/sys/module/nvidia/version") >> context.driver_release;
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

}  // namespace fatkernel
