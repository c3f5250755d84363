// How much faster are the graphs of examples/graphs after fatkernel::optimize? Prints a CSV.
#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench/graphs/graph_trial.hpp"
#include "bench/graphs/random_trials.hpp"
#include "harness/model/errors.hpp"
#include "harness/runtime/contexts.hpp"
#include "harness/runtime/device.hpp"
#include "tools/common/console.hpp"
#include "tools/common/flags.hpp"

namespace fatkernel::bench {
namespace {

struct Example {
  const char* name;
  examples::Program (*make)();
  double tune_seconds = 1.5;  // As in GraphOptions.
};
/// For the programs that each show one feature, so that the whole run stays short.
constexpr double brief_seconds = 0.5;
constexpr std::array all_examples = {
    Example{"branches", examples::branches},
    Example{"one_stream", examples::one_stream},
    Example{"chain", examples::chain},
    Example{"tiny_chain", examples::tiny_chain, brief_seconds},
    Example{"halos", examples::halos, brief_seconds},
    Example{"mixed", examples::mixed},
    Example{"large", examples::large},
    Example{"decoder", examples::decoder, brief_seconds},
    Example{"variables", examples::variables, brief_seconds},
    Example{"counters", examples::counters, brief_seconds},
    Example{"nested", examples::nested, brief_seconds},
    Example{"solver", examples::solver},
    Example{"scratch", examples::scratch},
    Example{"library", examples::library, brief_seconds},
    Example{"tokens", examples::tokens, brief_seconds},
};

struct Request {
  std::vector<std::string> programs;  ///< Empty for all.
  std::filesystem::path compare_folder;
  unsigned random_graphs = 0;
  unsigned first_seed = 0;
  frontend::RunOptions run;
  std::string message;  ///< The help or the version, if one was asked for.
};

Request parse_request(int argc, const char* const* argv) {
  Request request;
  CLI::App app("Optimizes the example graphs, checks their outputs, times them and prints a CSV.",
               "graphs-bench");
  app.footer(
      "Exit codes: 0 success, 1 a wrong result, 2 bad usage, 3 no usable GPU, 4 a fault or "
      "time-out.");
  frontend::start_flags(app);
  std::vector<std::string> names(all_examples.size());
  std::ranges::transform(all_examples, names.begin(), &Example::name);
  app.add_option("programs", request.programs, "The programs to measure (default: all)")
      ->check(CLI::IsMember(names))
      ->take_all();
  app.add_option("--compare", request.compare_folder,
                 "Also compare every strategy on each program, into DIR/PROGRAM")
      ->type_name("DIR")
      ->check(frontend::check_path);
  CLI::Option* const random =
      app.add_option("--random", request.random_graphs,
                     "Measure this many seeded random graphs instead, without tuning")
          ->type_name("COUNT")
          ->check(frontend::between(1U, 100'000U))
          ->excludes("programs", "--compare");
  app.add_option("--seed", request.first_seed, "The seed of the first random graph (default: 0)")
      ->needs(random);
  frontend::add_device_flag(app, request.run.device);
  app.add_option("--timeout", request.run.timeout_seconds,
                 fmt::format("The longest that one run on the GPU may take (default: {})",
                             request.run.timeout_seconds))
      ->type_name("SECONDS")
      ->check(frontend::between(0.1, 86'400.0));
  request.message = frontend::parse_arguments(app, std::span(argv, argc).subspan(1));
  return request;
}

/// Text that a child process writes, and its parent can read however the child ends.
class SharedLine {
 public:
  SharedLine()
      : text_(mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0)) {
    if (text_ == MAP_FAILED) throw std::system_error(errno, std::generic_category(), "mmap");
  }
  ~SharedLine() { munmap(text_, bytes); }
  SharedLine(const SharedLine&) = delete;
  SharedLine& operator=(const SharedLine&) = delete;

  void set(const std::string& line) {
    std::snprintf(static_cast<char*>(text_), bytes, "%s", line.c_str());
  }
  [[nodiscard]] const char* get() const { return static_cast<const char*>(text_); }

 private:
  static constexpr std::size_t bytes = 4096;
  void* text_;
};

/// Measuring the GPU uses up half of the plain launches that a context takes to become slow, so the
/// graphs get a context of their own.
template <class Measure>
auto in_new_context(Measure measure) {
  const std::unique_ptr<PrivateContext> context = PrivateContext::create();
  if (!context)
    throw NoGpuError("the driver gives no second context, as in exclusive compute mode");
  const ContextScope scope(context->handle());
  return measure();
}

ExitCode measure(const Example& example, const Request& request, SharedLine& line) {
  const DeviceSpec device = open_device(request.run.device);
  line.set(format_graph_row({.program = example.name, .device = device.name}));
  const Watchdog watchdog = frontend::start_watchdog(request.run.timeout_seconds);
  return in_new_context([&] {
    // An error in making the program or in running its own graph comes under this heading.
    fmt::print(stderr, "\n== {}, original\n", example.name);
    examples::Program program = example.make();
    program.options.tune_seconds = example.tune_seconds;
    return run_trial(example.name, program, device,
                     {.row = [&](const GraphRow& row) { line.set(format_graph_row(row)); },
                      .report = [](const std::string& text) { std::fputs(text.c_str(), stderr); },
                      .compare_folder = request.compare_folder});
  });
}

/// A fault on the GPU lasts until its process ends, so each program gets a process. CUDA does not
/// survive a fork, so the parent must never call it.
ExitCode measure_in_child(const Example& example, const Request& request, SharedLine& line) {
  const pid_t child = fork();
  if (child == 0) std::exit(frontend::run_program([&] { return measure(example, request, line); }));
  int status = 0;
  if (child < 0 || waitpid(child, &status, 0) != child) {
    throw std::system_error(errno, std::generic_category(), "running a child process");
  }
  if (WIFEXITED(status)) return static_cast<ExitCode>(WEXITSTATUS(status));
  frontend::print_message(fmt::format("{}: ended by signal {}", example.name, WTERMSIG(status)));
  return ExitCode::cuda_fault;
}

ExitCode run(const Request& request) {
  if (!request.message.empty()) {
    fmt::print("{}", request.message);
    return ExitCode::success;
  }
  if (request.random_graphs > 0) {
    const DeviceSpec device = open_device(request.run.device);
    const Watchdog watchdog = frontend::start_watchdog(request.run.timeout_seconds);
    in_new_context([&] { run_random_trials(request.first_seed, request.random_graphs, device); });
    return ExitCode::success;
  }
  ExitCode worst = ExitCode::success;
  std::string header = format_graph_header();
  for (const Example& example : all_examples) {
    if (!request.programs.empty() && std::ranges::count(request.programs, example.name) == 0)
      continue;
    SharedLine line;
    worst = std::max(worst, measure_in_child(example, request, line));
    if (*line.get() == '\0') break;  // The GPU could not be opened.
    fmt::print("{}{}", std::exchange(header, ""), line.get());
    if (std::fflush(stdout) != 0) {
      throw std::system_error(errno, std::generic_category(), "cannot write standard output");
    }
  }
  return worst;
}

}  // namespace
}  // namespace fatkernel::bench

int main(int argc, char** argv) {
  namespace bench = fatkernel::bench;
  return fatkernel::frontend::run_program(
      [&] { return bench::run(bench::parse_request(argc, argv)); });
}
