#include "bench/options.hpp"

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <ranges>
#include <set>
#include <span>
#include <string_view>
#include <type_traits>

#include <CLI/CLI.hpp>
#include <fmt/core.h>

#include "harness/model/errors.hpp"
#include "harness/report/version.hpp"

namespace fatkernel::bench {
namespace {

constexpr const char* examples = R"(Examples:
  fatkernel-bench --benchmark_filter='^swarm48/'           one mix, every strategy
  fatkernel-bench --benchmark_filter='-^(sweep|study)/'    all the mixes and nothing else
  fatkernel-bench --cache both --out my-results            everything, saved

Exit codes: 0 success, 1 a wrong result, 2 bad usage, 3 no usable GPU, 4 a CUDA fault.)";

/// Unlike CLI::Range, it refuses an empty value and NaN, and reads as a sentence.
template <class Number>
CLI::Validator between(Number low, Number high) {
  const auto check = [=](const std::string& text) {
    Number value{};
    const bool fine =
        !text.empty() && CLI::detail::lexical_cast(text, value) && value >= low && value <= high;
    const char* kind = std::is_integral_v<Number> ? "whole number" : "number";
    return fine ? "" : fmt::format("\"{}\" is not a {} from {} to {}", text, kind, low, high);
  };
  return {check, ""};
}

/// CLI11 takes whatever follows a flag as its value, even the next flag.
std::string check_not_a_flag(const std::string& text) {
  return text.starts_with("--") ? "its value is missing before " + text : "";
}

std::string check_path(const std::string& text) {
  return text.empty() ? "the path is empty" : check_not_a_flag(text);
}

std::string check_format(const std::string& text) {
  const bool known = text == "console" || text == "json";
  return known ? "" : fmt::format("\"{}\" is not console or json; --out writes CSV", text);
}

std::string check_pair(const std::string& text) {
  return std::ranges::count(text, '=') == 1 ? "" : fmt::format("\"{}\" is not key=value", text);
}

void add_own_flags(CLI::App& app, Options& options, std::string& cache) {
  CLI::Option* out = app.add_option("--out", options.out,
                                    "Write the CSVs, traces, plans and context.json to this folder")
                         ->type_name("DIR")
                         ->check(check_path);
  app.add_flag("--raw-traces", options.raw_traces, "Also write each block of each mix's trace")
      ->needs(out);
  app.add_option(
         "--cache", cache,
         "The state of L2 before each sample (default: warm); `both` adds cold runs of the mixes")
      ->check(CLI::IsMember({"warm", "cold", "both"}));
  app.add_option("--streams", options.settings.wishes.max_streams,
                 "The most streams that `streams` may use (default: one per task or chain)")
      ->check(between(1, 1'000'000));
  app.add_option("--device", options.device,
                 "The GPU's number (default: the first of --devices, or 0)")
      ->check(between(0, 1023));
  app.add_option("--devices", options.devices,
                 "The GPUs of study/multi_gpu; one may be listed twice (default: --device twice)")
      ->type_name("N,...")
      ->delimiter(',')
      ->check(between(0, 1023))
      ->take_all();
  app.add_option("--max-seconds", options.settings.stopping.max_seconds,
                 fmt::format("Stop sampling a mix after this long, however noisy (default: {})",
                             StoppingRule().max_seconds))
      ->check(between(0.0, 3600.0));
}

void add_planning_flags(CLI::App& app, Options& options, std::string& objective) {
  app.add_option("--optimize", objective, "The time that candidates are chosen by (default: gpu)")
      ->check(CLI::IsMember({"gpu", "wall"}));
  app.add_option("--tune-seconds", options.settings.wishes.tune_seconds,
                 fmt::format("The budget for trying a strategy's candidates; with 0, `auto` trusts "
                             "its cost model (default: {})",
                             Wishes().tune_seconds))
      ->check(between(0.0, 3600.0));
  app.add_option("--plan", options.plan,
                 "Also run a plan that --out saved, as the strategy `saved`")
      ->multi_option_policy(CLI::MultiOptionPolicy::Throw)
      ->type_name("FILE")
      ->check(check_path);
  app.add_option(
         "--partition", options.partitions,
         "SMs that `partitioned` gives to these kernels or tasks; the others share the rest")
      ->type_name("NAME[+NAME]=SMS,...")
      ->delimiter(',')
      ->check(check_not_a_flag)
      ->take_all();
  app.add_option(
         "--frames", options.settings.frames.count,
         fmt::format("Frames per strategy in study/frames (default: {})", FrameSettings().count))
      ->check(between(1, 10'000'000));
  app.add_option("--deadline-us", options.settings.frames.deadline_us,
                 fmt::format("A frame that takes longer is a miss (default: {})",
                             FrameSettings().deadline_us))
      ->check(between(0.0, 1e9));
}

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

void add_benchmark_flags(CLI::App& app, Options& options) {
  app.option_defaults()->group("Google Benchmark's flags");
  app.add_option("--benchmark_filter", options.filter,
                 "Run the benchmarks that match; a leading - runs the others")
      ->type_name("REGEX")
      ->envname("BENCHMARK_FILTER")
      ->check(check_not_a_flag);
  app.add_flag("--benchmark_list_tests", options.list, "List the benchmarks; needs no GPU");
  app.add_option("--benchmark_repetitions", options.settings.repetitions,
                 "Sample each mix this many times over; the tables pool the samples")
      ->check(between(1, 1000));
  app.add_option("--benchmark_format", options.format,
                 "Print Google Benchmark's own output, and the tables to standard error")
      ->check(check_format);
  app.add_option("--benchmark_out", options.benchmark_out, "Write its output to this file")
      ->type_name("FILE")
      ->check(check_path);
  app.add_option("--benchmark_out_format", options.benchmark_out_format, "(default: json)")
      ->check(check_format);
  app.add_option("--benchmark_time_unit", options.time_unit, "Of its own output (default: us)")
      ->check(CLI::IsMember({"ns", "us", "ms", "s"}));
  app.add_option("--benchmark_color", options.color, "Of its console output (default: auto)")
      ->check(CLI::IsMember({"auto", "true", "false", "yes", "no", "1", "0"}));
  app.add_flag("--benchmark_counters_tabular", options.tabular,
               "Counters as columns (the default)");
  app.add_option("--benchmark_context", options.context, "Pairs to add to its context")
      ->type_name("KEY=VALUE,...")
      ->delimiter(',')
      ->check(check_pair)
      ->take_all();
  for (const char* name :
       {"--benchmark_report_aggregates_only", "--benchmark_display_aggregates_only"}) {
    const auto pass_on = [&options, name](std::int64_t count) {
      options.benchmark_flags.push_back(fmt::format("{}={}", name, count > 0));
    };
    app.add_flag_function(name, pass_on, "With repetitions, show only their statistics");
  }
}

/// The arguments as CLI11 wants them, last first. It would read `--out= x` as `--out x`, so an
/// empty value becomes an argument of its own.
std::vector<std::string> split_arguments(std::span<const char* const> arguments) {
  std::vector<std::string> result;
  for (const std::string_view argument : std::views::reverse(arguments)) {
    if (argument.starts_with("--benchmark_min_") ||
        argument.starts_with("--benchmark_enable_random")) {
      throw InputError(fmt::format(
          "{}: fatkernel warms up, interleaves and stops by its own rule, which --max-seconds caps",
          argument));
    }
    const bool no_value = argument.starts_with("--") && argument.find('=') == argument.size() - 1;
    if (no_value) result.emplace_back();
    result.emplace_back(argument.substr(0, argument.size() - (no_value ? 1 : 0)));
  }
  return result;
}

void require_separate_outputs(const Options& options) {
  namespace fs = std::filesystem;
  if (options.out.empty() || options.benchmark_out.empty()) return;
  const fs::path folder = (fs::absolute(options.out) / "").lexically_normal().parent_path();
  const fs::path file = fs::absolute(options.benchmark_out).lexically_normal();
  const bool holds_folder = std::ranges::mismatch(file, folder).in1 == file.end();
  const bool is_a_result = file == folder / "context.json" || file == folder / "traces" ||
                           file == folder / "plans" ||
                           (file.parent_path() == folder && file.extension() == ".csv");
  if (holds_folder || is_a_result) {
    throw InputError("--benchmark_out: --out writes " + options.benchmark_out.string() + " too");
  }
}

}  // namespace

Options parse_options(int argc, const char* const* argv) {
  Options options;
  std::string cache = "warm";
  std::string objective = "gpu";
  CLI::App app("Runs mixes of GPU kernels every way, checks the outputs and times them.",
               "fatkernel-bench");
  app.footer(examples);
  app.set_version_flag("--version", fmt::format("fatkernel-bench {} ({})", version, commit));
  app.option_defaults()->take_last();
  add_own_flags(app, options, cache);
  add_planning_flags(app, options, objective);
  add_benchmark_flags(app, options);
  try {
    app.parse(split_arguments(std::span(argv, argc).subspan(1)));
  } catch (const CLI::CallForHelp&) {
    options.message = app.help();
  } catch (const CLI::CallForVersion& request) {
    options.message = fmt::format("{}\n", request.what());
  } catch (const CLI::ParseError& error) {
    throw InputError(fmt::format("{}; --help lists the flags", error.what()));
  }
  require_separate_outputs(options);
  options.settings.wishes.objective = objective == "gpu" ? Objective::gpu : Objective::wall;
  options.settings.wishes.partitions = parse_partitions(options.partitions);
  if (options.devices.size() > 64) throw InputError("--devices: there are over 64");
  if (app.count("--device") == 0 && !options.devices.empty()) options.device = options.devices[0];
  options.settings.devices =
      options.devices.empty() ? std::vector{options.device, options.device} : options.devices;
  options.settings.caches.clear();
  if (cache != "cold") options.settings.caches.push_back(Cache::warm);
  if (cache != "warm") options.settings.caches.push_back(Cache::cold);
  return options;
}

}  // namespace fatkernel::bench
