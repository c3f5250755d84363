#include "harness/report/export/export.hpp"

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>

#include <fmt/core.h>

#include "harness/plan/auto.hpp"
#include "harness/plan/check.hpp"
#include "harness/plan/explain.hpp"
#include "harness/report/terminal.hpp"
#include "harness/report/text.hpp"
#include "tools/cli/loaded_mix.hpp"
#include "tools/cli/verbs.hpp"
#include "tools/common/console.hpp"
#include "tools/common/requests.hpp"

namespace fatkernel::cli {
namespace {

namespace fs = std::filesystem;

constexpr const char* no_partitions =
    "exported code has only the CUDA runtime, which cannot partition the SMs";

struct Choice {
  Plan plan;
  std::string strategy;
  std::string provenance;
};

/// Those that may be exported. Each keeps the plan that it wins with.
std::vector<Strategy> candidate_strategies(const ExportCommand& command,
                                           const std::optional<frontend::PlanRequest>& saved) {
  if (saved && !saved->plan().partition_sms.empty()) {
    throw InputError(fmt::format("{}: {}", command.options.plan.string(), no_partitions));
  }
  if (saved) return {saved->strategy()};
  if (command.strategy == "partitioned") {
    throw InputError(fmt::format("--strategy partitioned: {}", no_partitions));
  }
  if (command.strategy == record::original_strategy ||
      command.strategy == record::captured_strategy) {
    throw InputError(fmt::format(
        "--strategy {}: that row is a recorded program's own order, which needs no export",
        command.strategy));
  }
  std::vector<Strategy> chosen =
      command.strategy.empty() ? strategies() : chosen_strategies({command.strategy});
  std::erase_if(chosen, [](const Strategy& strategy) { return strategy.name == "partitioned"; });
  for (Strategy& strategy : chosen) strategy.explains = true;
  return chosen;
}

Choice best_modelled(const LoadedMix& loaded, const Strategy& strategy, PlannerOptions planner) {
  planner.tune_seconds = 0;
  const Dependencies dependencies = find_dependencies(loaded.file.mix);
  const Problem problem{loaded.file.mix, dependencies, loaded.device, loaded.program,
                        std::move(planner)};
  const TaskAnalysis analysis(problem);
  std::vector<Plan> plans = strategy.plan(problem);
  for (Plan& plan : plans) plan.modelled_us = modelled_us(analysis, plan);
  Plan& plan = *std::ranges::min_element(plans, {}, &Plan::modelled_us);
  check_plan(problem, plan);
  plan.explanation = explain(problem, plan);
  return {std::move(plan), strategy.name,
          fmt::format("The plan is only modelled, for {}, and unverified: there was no GPU to run "
                      "it on.",
                      loaded.device.name)};
}

/// Null if none has a time.
const Measurement* fastest(const std::vector<Measurement>& measurements, Objective objective) {
  const auto time_us = [&](const Measurement& measurement) {
    const Times& times = *measurement.row.times;
    return objective == Objective::gpu ? times.gpu_us.median : times.wall_us;
  };
  const Measurement* best = nullptr;
  for (const Measurement& measurement : measurements) {
    if (measurement.row.status != Status::ok) continue;
    if (best == nullptr || time_us(measurement) < time_us(*best)) best = &measurement;
  }
  return best;
}

/// Prints the table. Throws WrongResultError if any row is wrong.
Choice best_measured(const LoadedMix& loaded, const std::vector<Strategy>& strategies,
                     const frontend::RunOptions& options) {
  const Watchdog watchdog = frontend::start_watchdog(options.timeout_seconds);
  frontend::show_progress(0, 1, loaded.file.name);
  const std::vector<Measurement> measurements = loaded.measure(strategies, options.settings);
  frontend::clear_progress();
  const Measurement* best = fastest(measurements, options.settings.planner.objective);
  std::vector<Row> rows;
  for (const Measurement& measurement : measurements) {
    rows.push_back(measurement.row);
    if (&measurement != best) rows.back().explanation.clear();
  }
  fmt::print("{}\n", format_tables({{mixes_table, rows}}));
  std::fflush(stdout);
  if (std::ranges::count(rows, Status::wrong, &Row::status) > 0) {
    throw WrongResultError("an output was wrong, so nothing was exported");
  }
  if (best == nullptr) throw InputError("no strategy could run, so nothing was exported");
  const Times& times = *best->row.times;
  return {*best->plan, best->row.strategy,
          fmt::format("The plan was verified on {}, and took {} us there ({} us of wall time).",
                      loaded.device.name, three_digits(times.gpu_us.median),
                      three_digits(times.wall_us))};
}

/// Scalars stay free, unless a saved plan holds only for the file's values of some.
std::unique_ptr<LoadedMix> load(const fs::path& file, const Params& params,
                                const DeviceSpec& device,
                                const std::optional<frontend::PlanRequest>& saved) {
  auto loaded = std::make_unique<LoadedMix>(file, params, device, nullptr, true);
  if (!saved) return loaded;
  const bool has_chains = std::ranges::count(saved->plan().steps, Form::chains, &Step::form) > 0;
  try {
    saved->require_fit(loaded->file.name, loaded->file.mix);
    if (!has_chains) return loaded;
  } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): it is asked again below.
  }
  loaded = std::make_unique<LoadedMix>(file, params, device);
  saved->require_fit(loaded->file.name, loaded->file.mix);
  frontend::print_message(
      "this plan rests on the kernels' addresses, so any scalar that those depend on is fixed; "
      "export with no --plan to keep them free");
  return loaded;
}

}  // namespace

ExitCode execute(const ExportCommand& command) {
  const frontend::RunOptions& options = command.options;
  const Params params = parse_settings(command.mix.settings);
  std::optional<frontend::PlanRequest> saved;
  if (!options.plan.empty()) saved.emplace(options.plan);
  const std::vector<Strategy> strategies = candidate_strategies(command, saved);
  const std::string name = command.name.empty() ? command.mix.file.stem().string() : command.name;
  const fs::path folder =
      command.folder.empty() ? fs::path(file_name_of(name) + "_export") : command.folder;
  require_writable(folder / (file_name_of(name) + ".hpp"));

  const std::optional<DeviceSpec> gpu = find_gpu(options.device);
  DeviceSpec device = gpu.value_or(nominal_h100());
  device.sm_groups = 0;  // So that `auto` offers no partitions.
  const std::unique_ptr<LoadedMix> kept = load(command.mix.file, params, device, saved);
  const LoadedMix& loaded = *kept;

  // Of all the strategies, `auto` is the last.
  const Choice choice = gpu ? best_measured(loaded, strategies, options)
                            : best_modelled(loaded, strategies.back(), options.settings.planner);

  Exported exported = export_plan({loaded.file, loaded.program, loaded.device, choice.plan, name,
                                   choice.strategy, choice.provenance});
  std::string summary = exported.summary;
  if (loaded.original) {
    summary += "The files hold the recorded program's code and data, and only you can read them.\n";
    for (const std::string& line : describe_waits(*loaded.original)) summary += line + '\n';
  }
  write_export(folder, std::move(exported));
  fmt::print("{}", printable_lines(fmt::format("Exported {} ({}) to {}\n{}\n\n{}", choice.strategy,
                                               choice.plan.summary, folder.string(),
                                               choice.provenance, summary)));
  return ExitCode::success;
}

}  // namespace fatkernel::cli
