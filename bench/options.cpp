#include "bench/options.hpp"

#include <algorithm>
#include <cstdint>
#include <span>
#include <string_view>

#include <fmt/core.h>

#include "harness/model/errors.hpp"
#include "tools/common/console.hpp"
#include "tools/common/flags.hpp"

namespace fatkernel::bench {
namespace {

using frontend::between;
using frontend::check_not_a_flag;
using frontend::check_path;

constexpr const char* examples = R"(Examples:
  fatkernel-bench --benchmark_filter='^swarm48/'           one mix, every strategy
  fatkernel-bench --benchmark_filter='-^(sweep|study)/'    all the mixes and nothing else
  fatkernel-bench --cache both --out my-results            everything, saved

Exit codes: 0 success, 1 a wrong result, 2 bad usage, 3 no usable GPU, 4 a fault or time-out.)";

std::string check_format(const std::string& text) {
  const bool known = text == "console" || text == "json";
  return known ? "" : fmt::format("\"{}\" is not console or json; --out writes CSV", text);
}

std::string check_pair(const std::string& text) {
  return std::ranges::count(text, '=') == 1 ? "" : fmt::format("\"{}\" is not key=value", text);
}

void add_study_flags(CLI::App& app, Options& options) {
  app.get_option("--device")
      ->description("The GPU's number (default: the first of --devices, or 0)");
  app.add_option("--devices", options.devices,
                 "The GPUs of study/multi_gpu; one may be listed twice (default: --device twice)")
      ->type_name("N,...")
      ->delimiter(',')
      ->check(between(0, 1023))
      ->take_all();
  app.add_option(
         "--frames", options.frames.count,
         fmt::format("Frames per strategy in study/frames (default: {})", FrameSettings().count))
      ->check(between(1, 10'000'000));
  app.add_option("--deadline-us", options.frames.deadline_us,
                 fmt::format("A frame that takes longer is a miss (default: {})",
                             FrameSettings().deadline_us))
      ->check(between(0.0, 1e9));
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

void refuse_sampling_flags(std::span<const char* const> arguments) {
  for (const std::string_view argument : arguments) {
    if (argument.starts_with("--benchmark_min_") ||
        argument.starts_with("--benchmark_enable_random")) {
      throw InputError(fmt::format(
          "{}: fatkernel warms up, interleaves and stops by its own rule, which --max-seconds caps",
          argument));
    }
  }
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
  CLI::App app("Runs mixes of GPU kernels every way, checks the outputs and times them.",
               "fatkernel-bench");
  app.footer(examples);
  frontend::start_flags(app);
  frontend::add_run_flags(app, options);
  add_study_flags(app, options);
  add_benchmark_flags(app, options);
  const std::span arguments = std::span(argv, argc).subspan(1);
  refuse_sampling_flags(arguments);
  options.message = frontend::parse_arguments(app, arguments);
  require_separate_outputs(options);
  if (options.color == "auto" && frontend::declines_color()) options.color = "false";
  if (options.devices.size() > 64) throw InputError("--devices: there are over 64");
  if (app.count("--device") == 0 && !options.devices.empty()) options.device = options.devices[0];
  return options;
}

}  // namespace fatkernel::bench
