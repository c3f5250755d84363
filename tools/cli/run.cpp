#include <algorithm>
#include <memory>
#include <optional>

#include <fmt/format.h>

#include "harness/report/result_folder.hpp"
#include "harness/report/terminal.hpp"
#include "harness/report/text.hpp"
#include "harness/report/verdict.hpp"
#include "harness/support/text.hpp"
#include "tools/cli/verbs.hpp"
#include "tools/common/console.hpp"
#include "tools/common/requests.hpp"
#include "tools/common/results.hpp"

namespace fatkernel::cli {
namespace {

constexpr const char* sweeps_table = "sweeps";

/// Loads the file at each point, and checks it against what else was asked for. It holds one mix at
/// a time, since a sweep's may not all fit in memory.
class PointLoader {
 public:
  explicit PointLoader(const RunCommand& command) : command_(command) {
    if (!command.options.plan.empty()) plan_.emplace(command.options.plan);
  }

  [[nodiscard]] const std::optional<frontend::PlanRequest>& plan() const { return plan_; }

  /// Good until the next call. The device must always be the same.
  const LoadedMix& at(const Point& point, const DeviceSpec& device) {
    if (loaded_ && label_ == point.label) return *loaded_;
    label_ = point.label;
    try {
      check(loaded_.emplace(command_.mix.file, point.params, device, memo_));
    } catch (const InputError& error) {
      if (point.label.empty()) throw;
      throw InputError(fmt::format("{} (with {})", error.what(), point.label));
    }
    return *loaded_;
  }

 private:
  void check(const LoadedMix& loaded) const {
    if (!loaded.original) chosen_strategies(command_.strategies);
    if (plan_) plan_->require_fit(loaded.file.name, loaded.file.mix);
    if (const PlannerOptions& planner = command_.options.settings.planner;
        !planner.partitions.empty()) {
      frontend::PartitionNames names;
      names.add(loaded.file.mix);
      names.require_known(planner.partitions);
    }
  }

  const RunCommand& command_;
  std::optional<frontend::PlanRequest> plan_;
  std::shared_ptr<BuildMemo> memo_ = std::make_shared<BuildMemo>();
  std::optional<LoadedMix> loaded_;
  std::string label_;
};

bool is_programs_own(const std::string& strategy) {
  return strategy == record::original_strategy || strategy == record::captured_strategy;
}

/// Short of a recording's own, which always run.
std::vector<Strategy> strategies_of(const RunCommand& command, const PointLoader& loader) {
  std::vector<std::string> names = command.strategies;
  const bool is_named = std::erase_if(names, is_programs_own) > 0;
  std::vector<Strategy> chosen;
  if (!is_named || !names.empty()) chosen = chosen_strategies(names);
  if (!command.options.partitions.empty() &&
      std::ranges::count(chosen, "partitioned", &Strategy::name) == 0) {
    throw InputError("--partition: --strategy leaves out `partitioned`");
  }
  if (loader.plan()) chosen.push_back(loader.plan()->strategy());
  return chosen;
}

/// Bad input at any point is found before any work, and is greater news than a missing GPU.
RunContext open_run(const RunCommand& command, const std::vector<Point>& points,
                    PointLoader& loader) {
  const auto check_points = [&](const DeviceSpec& device) {
    for (const Point& point : points) loader.at(point, device);
  };
  RunContext context;
  try {
    context = frontend::open_run(command.options);
  } catch (const NoGpuError&) {
    check_points(nominal_h100());
    throw;
  }
  check_points(context.gpu);
  context.settings.insert({{"file", command.mix.file.string()},
                           {"set", fmt::format("{}", fmt::join(command.mix.settings, " "))},
                           {"sweep", fmt::format("{}", fmt::join(command.sweeps, " "))},
                           {"strategy", fmt::format("{}", fmt::join(command.strategies, ","))}});
  return context;
}

/// `auto` tries the other strategies' plans, and so seldom loses. Where they overtake each other is
/// said as well.
std::string describe_winners(std::vector<Row> rows) {
  const std::vector<std::string> with_auto = sweep_verdicts(rows);
  std::erase_if(rows, [](const Row& row) { return row.strategy == "auto"; });
  const auto has_rival = [&](const Row& row) { return row.strategy != rows.front().strategy; };
  const std::vector<std::string> without = sweep_verdicts(rows);
  std::string text = "\n";
  for (const std::string& line : with_auto) text += line + '\n';
  if (without == with_auto || std::ranges::none_of(rows, has_rival)) return text;
  for (const std::string& line : without) text += fmt::format("Without auto, {}\n", line);
  return text;
}

/// For the first cache state.
std::string describe_gain(const record::Original& original,
                          std::span<const Measurement> measurements) {
  std::vector<Row> rows;
  std::optional<Plan> auto_plan;
  for (const Measurement& measurement : measurements) {
    if (measurement.row.cache != measurements.front().row.cache) break;
    rows.push_back(measurement.row);
    if (measurement.row.strategy == "auto") auto_plan = measurement.plan;
  }
  std::string text = fmt::format("\nA recording of {}.\n", original.description);
  for (const auto& lines : {original.limits, advise(original, rows, auto_plan)}) {
    for (const std::string& line : lines) text += line + '\n';
  }
  return printable_lines(text);
}

/// So that a results folder has it too.
void note_waits(const record::Original& original, std::vector<Measurement>& measurements) {
  const auto waits = std::ranges::count(original.waits, false, &record::HostWait::is_last);
  for (Measurement& measurement : measurements) {
    Row& row = measurement.row;
    if (waits == 0 || row.strategy != record::original_strategy || !row.times) continue;
    row.add_note(fmt::format("the program waits for the GPU {} between launches, which {} out",
                             counted(waits, "time"),
                             original.is_graph() ? "every row leaves" : "the other rows leave"));
  }
}

}  // namespace

ExitCode execute(const RunCommand& command) {
  const frontend::RunOptions& options = command.options;
  const std::vector<Point> points =
      sweep_points(parse_settings(command.mix.settings), command.sweeps);
  const bool swept = !command.sweeps.empty();
  const char* const table = swept ? sweeps_table : mixes_table;
  PointLoader loader(command);
  const std::vector<Strategy> strategies = strategies_of(command, loader);
  if (!options.out.empty()) require_writable_results(options.out, {table});

  const RunContext context = open_run(command, points, loader);
  fmt::print("Measuring on {}\n\n", format_context(context));
  const Watchdog watchdog = frontend::start_watchdog(options.timeout_seconds);
  Tables tables;
  std::vector<File> attached;
  std::string closing;
  for (std::size_t done = 0; done < points.size(); ++done) {
    const Point& point = points[done];
    const LoadedMix& loaded = loader.at(point, context.gpu);
    frontend::show_progress(done, points.size(), loaded.file.name + ' ' + point.label);
    std::vector<Strategy> rivals =
        loaded.original ? loaded.original->strategies : std::vector<Strategy>();
    rivals.insert(rivals.end(), strategies.begin(), strategies.end());
    std::vector<Measurement> measurements = loaded.measure(rivals, options.settings);
    if (loaded.original) {
      note_waits(*loaded.original, measurements);
      closing = describe_gain(*loaded.original, measurements);
    }
    if (!swept) frontend::attach_files(options, loaded.file.mix, measurements, attached);
    for (const Measurement& measurement : measurements) {
      tables[table].emplace_back(measurement.row).params = point.label;
    }
  }
  const std::string text =
      format_tables(tables) + (swept ? describe_winners(tables[table]) : closing);
  return frontend::conclude(tables, stdout, text, [&] {
    if (!options.out.empty()) write_results(options.out, {context, tables}, std::move(attached));
  });
}

}  // namespace fatkernel::cli
