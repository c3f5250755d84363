#include <algorithm>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <fmt/core.h>

#include "harness/support/text.hpp"
#include "tools/cli/verbs.hpp"
#include "tools/common/console.hpp"
#include "tools/common/flags.hpp"

namespace fatkernel::cli {
namespace {

using frontend::check_not_a_flag;
using frontend::check_path;

constexpr const char* overview = R"(From a program that you have, with nothing to write:
  fatkernel record -o step -- ./app its arguments
  fatkernel run step/mix.yaml

From your own kernels to the fastest code that runs them:
  fatkernel init a.cu b.cu       write a starter mix file
  fatkernel check mix.yaml       see its edges, and what can be fused
  fatkernel run mix.yaml         verify and time every strategy
  fatkernel export mix.yaml      write the winner as source code

From a folder that --out wrote, with no GPU:
  fatkernel show my-results      print its tables and verdicts
  fatkernel report my-results    write a page that shows why each strategy took its time
  fatkernel trace my-results     write the timelines for Perfetto
  fatkernel compare old new      fail if anything got slower

Exit codes: 0 success, 1 a wrong result or a regression, 2 bad input, 3 no usable GPU,
4 a fault or time-out.)";

constexpr const char* record_examples = R"(Examples:
  fatkernel record -o step -- ./app its arguments
  fatkernel record -o step --nvtx forward --skip 3 -- python3 train.py
  fatkernel record -o step --launches 200 --skip 1000 -- ./app

With no stretch named, it records the step that repeats, after the warm-up. The folder holds the
program's code and data, and only you can read it. The exit code is the program's, or 2 if that is
0 and nothing was recorded.)";

constexpr const char* check_examples = R"(Examples:
  fatkernel check mix.yaml
  fatkernel check mix.yaml --set n=4096 --set views=2
  fatkernel check mix.yaml --json > check.json)";

constexpr const char* run_examples = R"(Examples:
  fatkernel run mix.yaml
  fatkernel run mix.yaml --set n=4096 --strategy graph,fat --out my-results
  fatkernel run mix.yaml --sweep n=1024,16384,262144 --sweep views=4,32)";

constexpr const char* export_examples = R"(Examples:
  fatkernel export mix.yaml
  fatkernel export mix.yaml --strategy fat --name pipeline -o generated
  fatkernel export mix.yaml --plan my-results/plans/mix.auto.warm.json)";

constexpr const char* show_examples = R"(Examples:
  fatkernel show results/h100
  fatkernel show results/h100 mixes --cache warm)";

constexpr const char* report_examples = R"(Examples:
  fatkernel report results/h100
  fatkernel report my-results -o my-results/report.html)";

constexpr const char* trace_examples = R"(Examples:
  fatkernel trace results/h100 swarm48
  fatkernel trace results/h100 skew/streams skew/fat -o skew.json)";

constexpr const char* compare_examples = R"(Examples:
  fatkernel compare baseline my-results
  fatkernel compare baseline my-results --strategy auto --time wall --threshold 10 --strict

Exit codes: 0 passed, 1 a regression, a wrong output or a newly skipped row, 2 bad input or nothing
to compare.)";

/// A flag that may be repeated. It takes one argument each time, and so leaves FILE alone.
CLI::Option* add_repeated(CLI::App& verb, const std::string& name, std::vector<std::string>& values,
                          const std::string& help) {
  return verb.add_option(name, values, help)
      ->allow_extra_args(false)
      ->take_all()
      ->check(check_not_a_flag);
}

void add_mix_arguments(CLI::App& verb, MixArguments& mix) {
  verb.add_option("FILE", mix.file, "A mix file")->required()->check(check_path);
  add_repeated(verb, "--set", mix.settings, "Give one of the file's `params` another value")
      ->type_name("NAME=VALUE");
}

void add_stretch_flags(CLI::App& verb, record::Request& request) {
  using enum record::Request::Kind;
  const auto count = frontend::between<std::size_t>(1, record::max_tasks);
  const std::vector<CLI::Option*> stretches = {
      verb.add_option(
              "--steps", request.count,
              "Record so many repeats of the step (default: one, or several of a short step)")
          ->type_name("N")
          ->check(count),
      verb.add_option("--nvtx", request.range, "Record an NVTX range of this name")
          ->type_name("NAME")
          ->check(check_not_a_flag)
          ->each([&](const std::string&) { request.kind = nvtx_range; }),
      verb.add_flag_callback(
          "--profiler-range", [&] { request.kind = profiler_range; },
          "Record from cudaProfilerStart to cudaProfilerStop"),
      verb.add_option("--launches", request.count,
                      "Record so many launches, and the work between them")
          ->type_name("N")
          ->check(count)
          ->each([&](const std::string&) { request.kind = launches; }),
      verb.add_flag_callback(
          "--graph", [&] { request.kind = graph_launch; }, "Record one launch of a CUDA graph")};
  for (std::size_t i = 0; i < stretches.size(); ++i) {
    for (std::size_t j = 0; j < i; ++j) stretches[i]->excludes(stretches[j]);
  }
  verb.add_option("--skip", request.skip,
                  "First pass over so many such ranges, launches or graph launches")
      ->type_name("N")
      ->check(frontend::between<std::size_t>(0, 1'000'000'000));
}

void add_flags(CLI::App& verb, RecordCommand& command) {
  record::Request& request = command.request;
  verb.add_option_function<std::vector<std::string>>(
          "PROGRAM",
          [](const std::vector<std::string>& words) {
            throw InputError(fmt::format(
                "put -- before the program, as in `fatkernel record -- {}`", words.front()));
          },
          "After --, the program and its arguments")
      ->take_all();
  verb.add_option("-o,--out", command.folder, "The folder to write (default: recording)")
      ->type_name("DIR")
      ->check(check_path);
  add_stretch_flags(verb, request);
  verb.add_option_function<double>(
          "--max-memory",
          [&](double gib) { request.max_bytes = static_cast<std::size_t>(gib * (1 << 30)); },
          fmt::format("Refuse a stretch that uses more memory (default: {})",
                      request.max_bytes >> 30))
      ->type_name("GIB")
      ->check(frontend::between(0.0, 1024.0));
  verb.add_option("--timeout", request.timeout_seconds,
                  fmt::format("Give up if the GPU's work takes longer to end (default: {})",
                              request.timeout_seconds))
      ->type_name("SECONDS")
      ->check(frontend::between(0.001, 86'400.0));
  verb.footer(record_examples);
}

void add_flags(CLI::App& verb, CheckCommand& command) {
  add_mix_arguments(verb, command.mix);
  verb.add_flag("--json", command.json, "Print every task and edge as JSON");
  frontend::add_device_flag(verb, command.device);
  verb.footer(check_examples);
}

void add_flags(CLI::App& verb, RunCommand& command) {
  add_mix_arguments(verb, command.mix);
  CLI::Option* sweep =
      add_repeated(verb, "--sweep", command.sweeps,
                   fmt::format("Run at each value; several sweeps make a grid, of up to {} points",
                               max_sweep_points))
          ->type_name("NAME=VALUE,...");
  add_repeated(verb, "--strategy", command.strategies, "Run only these strategies (default: all)")
      ->type_name("NAME,...")
      ->delimiter(',');
  frontend::add_run_flags(verb, command.options);
  verb.get_option("--partition")->allow_extra_args(false);
  sweep->excludes("--raw-traces");
  verb.footer(run_examples);
}

void add_flags(CLI::App& verb, ExportCommand& command) {
  add_mix_arguments(verb, command.mix);
  verb.add_option("-o,--out", command.folder, "The folder to write to (default: NAME_export)")
      ->type_name("DIR")
      ->check(check_path);
  const auto check_name = [](const std::string& text) {
    return text.empty() ? "the name is empty" : check_not_a_flag(text);
  };
  verb.add_option("--name", command.name,
                  "Of the files and the namespace (default: the mix file's)")
      ->type_name("NAME")
      ->check(check_name);
  CLI::Option* strategy =
      verb.add_option("--strategy", command.strategy,
                      "Export this one (default: the fastest, or `auto` if there is no GPU)")
          ->type_name("NAME")
          ->check(check_name);
  frontend::add_plan_flag(verb, command.options.plan, "Export a plan that `run --out` saved")
      ->excludes(strategy);
  frontend::add_measuring_flags(verb, command.options);
  verb.footer(export_examples);
}

void add_folder(CLI::App& verb, std::filesystem::path& folder, const std::string& name = "DIR",
                const std::string& help = "A folder that --out wrote") {
  verb.add_option(name, folder, help)->required()->check(check_path);
}

void add_output(CLI::App& verb, std::filesystem::path& output) {
  verb.add_option("-o,--out", output,
                  fmt::format("The file to write (default: {})", output.string()))
      ->type_name("FILE")
      ->check(check_path);
}

void add_flags(CLI::App& verb, ShowCommand& command) {
  add_folder(verb, command.folder);
  verb.add_option("TABLE", command.tables, "Show only these, such as mixes or copy_order")
      ->take_all();
  verb.add_option("--cache", command.cache, "Show only the rows with L2 in this state")
      ->check(CLI::IsMember({"warm", "cold", "both"}));
  verb.footer(show_examples);
}

void add_flags(CLI::App& verb, ReportCommand& command) {
  add_folder(verb, command.folder);
  add_output(verb, command.output);
  verb.footer(report_examples);
}

void add_flags(CLI::App& verb, TraceCommand& command) {
  add_folder(verb, command.folder);
  verb.add_option("NAME", command.names, "Only these, each a MIX or MIX/STRATEGY (default: all)")
      ->take_all();
  add_output(verb, command.output);
  verb.footer(trace_examples);
}

void add_flags(CLI::App& verb, CompareCommand& command) {
  ChangeRules& rules = command.rules;
  add_folder(verb, command.old_folder, "OLD", "The baseline: a folder that --out wrote");
  add_folder(verb, command.new_folder, "NEW", "The folder to check against it");
  const auto without_percent_sign = [](const std::string& text) {
    return text.ends_with('%') ? text.substr(0, text.size() - 1) : text;
  };
  verb.add_option(
          "--threshold", rules.threshold_pct,
          fmt::format("Fail if a row is slower by more than this and the noise (default: {})",
                      rules.threshold_pct))
      ->type_name("PCT")
      ->transform(without_percent_sign)
      ->check(frontend::between(0.0, 10'000.0));
  verb.add_option_function<std::string>(
          "--time", [&rules](const std::string& name) { rules.by_wall_time = name == "wall"; },
          "The time to compare (default: gpu)")
      ->check(CLI::IsMember({"gpu", "wall"}));
  add_repeated(verb, "--table", rules.tables, "Only these tables, such as mixes (default: all)")
      ->type_name("NAME,...")
      ->delimiter(',');
  add_repeated(verb, "--mix", rules.mixes, "Only this mix; may be repeated (default: all)")
      ->type_name("NAME");
  add_repeated(verb, "--strategy", rules.strategies, "Only these strategies (default: all)")
      ->type_name("NAME,...")
      ->delimiter(',');
  verb.add_flag("--strict", rules.strict, "Also fail if a timed row is missing from NEW");
  verb.footer(compare_examples);
}

/// Parsing the command line then executes it, and sets `code`.
template <class Command>
std::shared_ptr<Command> add_verb(CLI::App& app, const std::string& name, const std::string& help,
                                  ExitCode& code) {
  const auto command = std::make_shared<Command>();
  CLI::App* verb = app.add_subcommand(name, help);
  add_flags(*verb, *command);
  verb->callback([command, &code] { code = execute(*command); });
  return command;
}

/// Reads `help [VERB]` as `[VERB] --help`. Throws InputError if the first word is no verb.
std::vector<const char*> with_known_verb(CLI::App& app, std::span<const char* const> arguments) {
  std::vector<const char*> words(arguments.begin(), arguments.end());
  if (!words.empty() && std::string_view(words.front()) == "help") {
    words.erase(words.begin());
    words.push_back("--help");
  }
  if (words.empty() || words.front()[0] == '-') return words;
  std::vector<std::string> verbs;
  for (const CLI::App* verb : app.get_subcommands({})) verbs.push_back(verb->get_name());
  if (std::ranges::count(verbs, words.front()) > 0) return words;
  const std::string nearest = did_you_mean(words.front(), verbs);
  throw InputError(fmt::format("there is no command \"{}\"{}", words.front(),
                               nearest.empty() ? "; --help lists the commands" : nearest));
}

/// The words after `record`'s -- are the program's. CLI11 would take one such as [a,b] for a list.
std::vector<std::string> take_program(std::vector<const char*>& words) {
  const auto end = std::ranges::find(words, std::string_view("--"));
  if (end == words.end() || std::string_view(words.front()) != "record") return {};
  std::vector<std::string> program(end + 1, words.end());
  words.erase(end, words.end());
  return program;
}

ExitCode run(std::span<const char* const> arguments) {
  ExitCode code = ExitCode::success;
  CLI::App app("Finds the fastest way to run a set of GPU kernels.", "fatkernel");
  app.require_subcommand(0, 1);  // So that a file may have a verb's name.
  add_init(app);
  frontend::start_flags(app);
  const auto recording = add_verb<RecordCommand>(
      app, "record", "Save a stretch of a running program's GPU work as a mix", code);
  add_verb<CheckCommand>(app, "check", "Check a mix file and show what can be fused; needs no GPU",
                         code);
  add_verb<RunCommand>(app, "run", "Verify and time every strategy on a mix file", code);
  add_verb<ExportCommand>(app, "export",
                          "Write the fastest plan as code that needs only the CUDA runtime", code);
  add_verb<ShowCommand>(app, "show", "Print the tables and verdicts of a recorded run", code);
  add_verb<ReportCommand>(app, "report", "Write a recorded run as one HTML page", code);
  add_verb<TraceCommand>(app, "trace", "Write a recorded run's traces for Perfetto", code);
  add_verb<CompareCommand>(app, "compare", "Show what changed between two recorded runs", code);
  for (CLI::App* verb : app.get_subcommands({})) frontend::add_version_flag(*verb);
  app.footer(overview);
  std::vector<const char*> words = with_known_verb(app, arguments);
  recording->words = take_program(words);
  const std::string message = frontend::parse_arguments(app, words);
  if (message.empty() && app.get_subcommands().empty()) {
    throw InputError("name a command; --help lists them");
  }
  fmt::print("{}", message);
  return code;
}

}  // namespace
}  // namespace fatkernel::cli

int main(int argc, char** argv) {
  return fatkernel::frontend::run_program(
      [&] { return fatkernel::cli::run(std::span(argv, argc).subspan(1)); });
}
