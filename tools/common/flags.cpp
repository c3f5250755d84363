#include "tools/common/flags.hpp"

#include <algorithm>
#include <charconv>
#include <set>
#include <string_view>
#include <vector>

#include "harness/model/errors.hpp"
#include "harness/report/version.hpp"

namespace fatkernel::frontend {
namespace {

std::vector<PartitionRequest> parse_partitions(const std::vector<std::string>& texts) {
  constexpr std::size_t most = 64;
  if (texts.size() > most) throw InputError(fmt::format("--partition: there are over {}", most));
  std::vector<PartitionRequest> requests;
  std::set<std::string> named;
  for (const std::string& text : texts) {
    const auto fail = [&](const std::string& fault) {
      throw InputError(fmt::format("--partition {}: {}", text, fault));
    };
    const std::size_t equals = text.rfind('=');
    if (equals == std::string::npos) fail("write it as NAME=SMS, such as sgemm_large=64");
    const std::string sms = CLI::detail::trim_copy(text.substr(equals + 1));
    PartitionRequest& request = requests.emplace_back();
    const char* const end = sms.data() + sms.size();
    if (std::from_chars(sms.data(), end, request.sms).ptr != end || request.sms == 0 ||
        request.sms > 100'000) {
      fail(fmt::format("\"{}\" is not a number of SMs", sms));
    }
    for (const std::string& part : CLI::detail::split(text.substr(0, equals), '+')) {
      const std::string& name = request.names.emplace_back(CLI::detail::trim_copy(part));
      if (name.empty()) fail("a name is missing");
      if (!named.insert(name).second) fail(name + " is named twice");
    }
    if (equals == 0 || text[equals - 1] == '+') fail("a name is missing");
  }
  return requests;
}

/// CLI11 would take `-optimize=wall` to mean a folder named `ptimize=wall`.
void refuse_lost_dash(const CLI::App& app, std::string_view argument) {
  if (!argument.starts_with("-o")) return;
  const auto has_long_flag = [&](const CLI::App* part) {
    return part->get_option_no_throw(fmt::format("-{}", argument)) != nullptr;
  };
  if (argument.find('=') != std::string_view::npos || has_long_flag(&app) ||
      !app.get_subcommands(has_long_flag).empty()) {
    throw InputError(fmt::format(
        "{}: a long flag takes two dashes, as in --out=PATH; the short one is -o PATH", argument));
  }
}

/// The arguments as CLI11 wants them, last first. It would read `--out= x` as `--out x`, so an
/// empty value becomes an argument of its own. What follows `--` stays as it is.
std::vector<std::string> split_arguments(const CLI::App& app,
                                         std::span<const char* const> arguments) {
  std::vector<std::string> result;
  bool flags_ended = false;
  for (const std::string_view argument : arguments) {
    flags_ended = flags_ended || argument == "--";
    if (!flags_ended) refuse_lost_dash(app, argument);
    const bool no_value =
        !flags_ended && argument.starts_with("--") && argument.find('=') == argument.size() - 1;
    result.emplace_back(argument.substr(0, argument.size() - (no_value ? 1 : 0)));
    if (no_value) result.emplace_back();
  }
  std::ranges::reverse(result);
  return result;
}

}  // namespace

std::string check_not_a_flag(const std::string& text) {
  return text.starts_with("--") ? "its value is missing before " + text : "";
}

std::string check_path(const std::string& text) {
  return text.empty() ? "the path is empty" : check_not_a_flag(text);
}

void add_version_flag(CLI::App& app) {
  const CLI::App& program = app.get_parent() != nullptr ? *app.get_parent() : app;
  app.set_version_flag("--version", fmt::format("{} {} ({})", program.get_name(), version, commit));
}

void start_flags(CLI::App& app) {
  add_version_flag(app);
  app.option_defaults()->take_last();
}

void add_device_flag(CLI::App& app, int& device) {
  app.add_option("--device", device, "The GPU's number (default: 0)")->check(between(0, 1023));
}

CLI::Option* add_plan_flag(CLI::App& app, std::filesystem::path& plan, const std::string& help) {
  return app.add_option("--plan", plan, help)
      ->multi_option_policy(CLI::MultiOptionPolicy::Throw)
      ->type_name("FILE")
      ->check(check_path);
}

void add_measuring_flags(CLI::App& app, RunOptions& options) {
  PlannerOptions& planner = options.settings.planner;
  add_device_flag(app, options.device);
  app.add_option("--streams", planner.max_streams,
                 "The most streams that `streams` may use (default: one per task or chain)")
      ->check(between(1, 1'000'000));
  const auto set_objective = [&planner](const std::string& name) {
    planner.objective = name == "gpu" ? Objective::gpu : Objective::wall;
  };
  app.add_option_function<std::string>("--optimize", set_objective,
                                       "The time that candidates are chosen by (default: gpu)")
      ->check(CLI::IsMember({"gpu", "wall"}));
  app.add_option("--tune-seconds", planner.tune_seconds,
                 fmt::format("The budget for trying a strategy's candidates; with 0, `auto` trusts "
                             "its cost model (default: {})",
                             PlannerOptions().tune_seconds))
      ->check(between(0.0, 3600.0));
  app.add_option("--max-seconds", options.settings.stopping.max_seconds,
                 fmt::format("Stop sampling a mix after this long, however noisy (default: {})",
                             StoppingRule().max_seconds))
      ->check(between(0.0, 3600.0));
  app.preparse_callback([&options](std::size_t) { options.settings.set_ups = default_set_ups(); });
  app.add_option("--set-ups", options.settings.set_ups,
                 fmt::format("How many times each plan is set up afresh and sampled; each takes a "
                             "CUDA context (default: $FATKERNEL_SET_UPS, or {})",
                             usual_set_ups))
      ->check(between(std::size_t{1}, most_set_ups));
  app.add_option("--timeout", options.timeout_seconds,
                 fmt::format("The longest that one run on the GPU may take (default: {})",
                             RunOptions().timeout_seconds))
      ->type_name("SECONDS")
      ->check(between(0.1, 86'400.0));
}

void add_run_flags(CLI::App& app, RunOptions& options) {
  CLI::Option* out = app.add_option("-o,--out", options.out,
                                    "Write the CSVs, traces, plans and context.json to this folder")
                         ->type_name("DIR")
                         ->check(check_path);
  app.add_flag("--raw-traces", options.raw_traces, "Also write each block of each mix's trace")
      ->needs(out);
  const auto set_caches = [&caches = options.settings.caches](const std::string& name) {
    caches.clear();
    if (name != "cold") caches.push_back(Cache::warm);
    if (name != "warm") caches.push_back(Cache::cold);
  };
  app.add_option_function<std::string>(
         "--cache", set_caches,
         "The state of L2 before each sample (default: warm); `both` adds cold runs of the mixes")
      ->check(CLI::IsMember({"warm", "cold", "both"}));
  add_measuring_flags(app, options);
  add_plan_flag(app, options.plan, "Also run a plan that --out saved, as the strategy `saved`");
  const auto set_partitions = [&options](const std::vector<std::string>& texts) {
    options.partitions = texts;
    options.settings.planner.partitions = parse_partitions(texts);
  };
  app.add_option_function<std::vector<std::string>>(
         "--partition", set_partitions,
         "SMs that `partitioned` gives to these kernels or tasks; the others share the rest")
      ->type_name("NAME[+NAME]=SMS,...")
      ->delimiter(',')
      ->check(check_not_a_flag)
      ->take_all();
}

std::string parse_arguments(CLI::App& app, std::span<const char* const> arguments) {
  try {
    app.parse(split_arguments(app, arguments));
  } catch (const CLI::CallForHelp&) {
    return app.help();
  } catch (const CLI::CallForVersion& request) {
    return fmt::format("{}\n", request.what());
  } catch (const CLI::ParseError& error) {
    const bool lacks_verb = app.get_subcommands().empty() && !app.get_subcommands({}).empty();
    throw InputError(
        fmt::format("{}; --help lists the {}", error.what(), lacks_verb ? "commands" : "flags"));
  }
  return "";
}

}  // namespace fatkernel::frontend
