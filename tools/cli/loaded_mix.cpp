#include "tools/cli/loaded_mix.hpp"

#include <algorithm>
#include <cstdio>
#include <ranges>
#include <set>
#include <string_view>
#include <utility>

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include "harness/model/errors.hpp"
#include "harness/report/text.hpp"
#include "harness/runtime/device.hpp"
#include "tools/cli/measure_file.hpp"
#include "tools/common/console.hpp"

namespace fatkernel::cli {
namespace {

constexpr std::string_view blanks = " \t\r\n";

std::string trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
  return std::string(text.substr(0, text.find_last_not_of(blanks) + 1));
}

/// Both are empty if there is no equals sign.
std::pair<std::string, std::string> name_and_value(std::string_view text) {
  const std::size_t equals = text.find('=');
  if (equals == std::string_view::npos) return {};
  return {trimmed(text.substr(0, equals)), trimmed(text.substr(equals + 1))};
}

/// A comma inside parentheses belongs to an expression.
std::vector<std::string> split_values(std::string_view list) {
  std::vector<std::string> values(1);
  int depth = 0;
  for (const char c : list) {
    depth += static_cast<int>(c == '(') - static_cast<int>(c == ')');
    if (c == ',' && depth <= 0) {
      values.emplace_back();
    } else {
      values.back() += c;
    }
  }
  for (std::string& value : values) value = trimmed(value);
  return values;
}

std::vector<Point> with_sweep(const std::vector<Point>& points, const std::string& text) {
  const auto require = [&](bool holds, std::string_view fault) {
    if (!holds) throw InputError(fmt::format("--sweep {}: {}", text, fault));
  };
  const auto [name, list] = name_and_value(text);
  require(!name.empty() && !list.empty(), "write it as NAME=VALUE,VALUE, such as n=1024,4096");
  require(!points.front().params.contains(name), "another --sweep or a --set has that name too");
  const std::vector<std::string> values = split_values(list);
  require(points.size() * values.size() <= max_sweep_points,
          fmt::format("that makes {} points, and the limit is {}", points.size() * values.size(),
                      max_sweep_points));
  for (const std::string& value : values) {
    require(!value.empty(), "a value is missing");
    // Spaces separate the pairs of a label.
    require(value.find_first_of(blanks) == std::string::npos, "write each value with no spaces");
    require(std::ranges::count(values, value) == 1, value + " is there twice");
  }
  std::vector<Point> result;
  for (const Point& point : points) {
    for (const std::string& value : values) {
      Point& next = result.emplace_back(point);
      next.params[name] = value;
      next.label += fmt::format("{}{}={}", next.label.empty() ? "" : " ", name, value);
    }
  }
  return result;
}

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

/// Only a recording has a program and an original.
record::RecordedMix load_parts(const std::filesystem::path& path, const LoadOptions& options) {
  record::RecordedMix parts{.device = options.device};
  parts.file = load_mix_file(path, options, [&](const load::Node& root) {
    umask(umask(0) | S_IRWXG |
          S_IRWXO);  // What is cached or exported has the program's code and data.
    parts = record::load_recorded_mix(root, path, options);
    return std::move(parts.file);
  });
  return parts;
}

}  // namespace

Params parse_settings(std::span<const std::string> texts) {
  Params params;
  for (const std::string& text : texts) {
    const auto [name, value] = name_and_value(text);
    if (name.empty() || value.empty()) {
      throw InputError(fmt::format("--set {}: write it as NAME=VALUE, such as n=4096", text));
    }
    params[name] = value;
  }
  return params;
}

std::vector<Point> sweep_points(const Params& fixed, std::span<const std::string> sweeps) {
  std::vector<Point> points = {{fixed}};
  for (const std::string& text : sweeps) points = with_sweep(points, text);
  return points;
}

std::optional<DeviceSpec> find_gpu(int index) {
  try {
    return open_device(index);
  } catch (const NoGpuError& error) {
    frontend::print_message(fmt::format("planning for {} ({})", nominal_h100().name, error.what()));
    return std::nullopt;
  }
}

DeviceSpec planning_device(int index) { return find_gpu(index).value_or(nominal_h100()); }

LoadedMix::LoadedMix(const std::filesystem::path& path, const Params& params,
                     const DeviceSpec& target, const std::shared_ptr<BuildMemo>& memo,
                     bool keeps_scalars_free)
    : LoadedMix(
          load_parts(path, {target, params, DiskCache::of_user(), memo, keeps_scalars_free})) {}

LoadedMix::LoadedMix(record::RecordedMix parts)
    : device(std::move(parts.device)),
      original(std::move(parts.original)),
      file(std::move(parts.file)),
      program(parts.program ? std::move(*parts.program)
                            : PtxProgram(file.kernels, device, DiskCache::of_user())) {
  file.name = printable(file.name);
  for (const std::string& warning : file.warnings) warn_once(warning);
  if (original) return;  // Its program has launched them.
  for (const Entry& entry : file.entries) require_launchable(*this, entry);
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
  if (!original) return measure_file(file, program, strategies, device, std::move(settings));
  if (!muted) muted.emplace();  // A kernel without PTX may print too.
  settings.allows_spread = true;
  std::vector<Strategy> rivals(strategies.begin(), strategies.end());
  for (Strategy& rival : rivals) {
    if (rival.name != "partitioned" || !original->needs_whole_gpu) continue;
    rival.obstacle = [](const Problem&) {
      return "a cooperative or cluster launch may need every SM";
    };
  }
  std::vector<Measurement> measurements =
      measure_file(file, program, rivals, device, std::move(settings));
  // The tasks' demands are estimates, and no lower bounds.
  for (Measurement& measurement : measurements) measurement.row.floor_us.reset();
  return measurements;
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
