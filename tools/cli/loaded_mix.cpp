#include "tools/cli/loaded_mix.hpp"

#include <algorithm>
#include <cstdio>
#include <optional>
#include <ranges>
#include <set>

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include "harness/model/errors.hpp"
#include "harness/report/text.hpp"
#include "tools/cli/measure_file.hpp"
#include "tools/common/console.hpp"

namespace fatkernel::cli {
namespace {

/// A sweep loads one file many times.
void warn_once(const std::string& warning) {
  static std::set<std::string> printed;
  if (printed.insert(warning).second) frontend::print_message("warning: " + warning);
}

/// While it lives, standard output goes nowhere.
class MutedOutput {
 public:
  MutedOutput() : saved_(dup(STDOUT_FILENO)) {
    const int nowhere = open("/dev/null", O_WRONLY);
    if (saved_ >= 0) redirect_to(nowhere);
    close(nowhere);
  }
  ~MutedOutput() {
    redirect_to(saved_);
    close(saved_);
  }
  MutedOutput(const MutedOutput&) = delete;
  MutedOutput& operator=(const MutedOutput&) = delete;

 private:
  static void redirect_to(int descriptor) {
    std::fflush(stdout);
    dup2(descriptor, STDOUT_FILENO);
  }

  int saved_;
};

/// Empty if the device can launch it.
std::string obstacle_to(const KernelLaunch& launch, const PtxProgram& program,
                        const DeviceSpec& device) {
  const KernelResources resources = program.resources(launch.kernel);
  const std::size_t threads = launch.block.volume();
  if (occupancy(device, resources.registers, threads, 0) == 0) {
    return fmt::format(
        "{0} threads of {1} registers each do not fit in an SM's {2}; use a smaller "
        "block, or __launch_bounds__({0})",
        threads, resources.registers, device.registers_per_sm);
  }
  const std::size_t bytes = resources.static_shared_bytes + launch.dynamic_shared_bytes;
  const std::size_t at_once =
      device.sm_count * occupancy(device, resources.registers, threads, bytes);
  if (at_once == 0) {
    return fmt::format("it needs {} bytes of shared memory, and a block may have {}", bytes,
                       device.shared_bytes_per_sm - device.reserved_shared_bytes);
  }
  if (launch.grid.volume() > at_once && program.facts(launch.kernel).cooperative) {
    return fmt::format("it synchronises its {} blocks, and only {} can run at once",
                       launch.grid.volume(), at_once);
  }
  return "";
}

void require_launchable(const LoadedMix& loaded, const Entry& entry) {
  for (const TaskId id : entry.tasks) {
    const Task& task = loaded.file.mix.tasks[id];
    if (task.launch() == nullptr) continue;
    const std::string obstacle = obstacle_to(*task.launch(), loaded.program, loaded.device);
    if (obstacle.empty()) continue;
    throw InputError(fmt::format("{}:{}: task {} cannot be launched on {}: {}",
                                 loaded.file.path.string(), entry.line, task.name,
                                 loaded.device.name, obstacle));
  }
}

}  // namespace

LoadedMix::LoadedMix(const std::filesystem::path& path, const Params& params,
                     const DeviceSpec& target, const std::shared_ptr<BuildMemo>& memo)
    : device(target),
      file(load_mix_file(path, {target, params, DiskCache::of_user(), memo})),
      program(file.kernels, target, DiskCache::of_user()) {
  file.name = printable(file.name);
  for (const std::string& warning : file.warnings) warn_once(warning);
  for (const Entry& entry : file.entries) require_launchable(*this, entry);
}

void LoadedMix::require_work() const {
  if (file.mix.tasks.empty()) {
    throw InputError(
        fmt::format("{}: there is nothing to run: every task is empty", file.path.string()));
  }
}

std::vector<Measurement> LoadedMix::measure(std::span<const Strategy> strategies,
                                            Settings settings) const {
  std::optional<MutedOutput> muted;
  for (const auto& [kernel, place] : file.kernels.places) {
    if (!program.facts(kernel).prints) continue;
    warn_once(fmt::format("{} calls printf; what it prints is discarded, but takes time", kernel));
    if (!muted) muted.emplace();
  }
  settings.warn = warn_once;
  return measure_file(file, program, strategies, device, std::move(settings));
}

std::vector<Strategy> chosen_strategies(const std::vector<std::string>& names) {
  std::vector<Strategy> chosen = strategies();
  for (const std::string& name : names) {
    if (std::ranges::count(chosen, name, &Strategy::name) > 0) continue;
    throw InputError(fmt::format("--strategy: there is no \"{}\"; there are {}", name,
                                 fmt::join(std::views::transform(chosen, &Strategy::name), ", ")));
  }
  std::erase_if(chosen, [&](const Strategy& strategy) {
    return !names.empty() && std::ranges::count(names, strategy.name) == 0;
  });
  return chosen;
}

}  // namespace fatkernel::cli
