#include "bench/graphs/graph_trial.hpp"

#include <algorithm>
#include <exception>
#include <optional>
#include <utility>
#include <vector>

#include <fmt/core.h>

#include "bench/graphs/graph_verifier.hpp"
#include "harness/measure/timer.hpp"
#include "harness/measure/watchdog.hpp"
#include "harness/model/statistics.hpp"
#include "harness/runtime/graph_nodes.hpp"
#include "harness/support/stopwatch.hpp"
#include "tools/common/exit_code.hpp"

namespace fatkernel::bench {
namespace {

using TimesColumn = std::optional<Times> GraphRow::*;

class Trial {
 public:
  Trial(const std::string& name, const examples::Program& program, const DeviceSpec& device,
        const TrialOutput& output)
      : program_(program),
        output_(output),
        row_{.program = name, .device = device.name},
        original_{replay(program.graph())},
        verifier_(program, original_, stream_.get()),
        timer_(no_memory_, stream_.get(), Cache::warm, device) {
    enter(&GraphRow::original, original_);
  }

  ExitCode run() {
    GraphOptions options = program_.options;
    options.name = row_.program;
    compete("optimized", &GraphRow::optimized, [&] { return optimize_and_time(options); });
    options.buffers = program_.buffers;
    compete("named", &GraphRow::named, [&] { return optimize(program_.graph(), options); });
    options.tune = true;
    compete("tuned", &GraphRow::tuned, [&] { return optimize(program_.graph(), options); });
    if (!output_.compare_folder.empty()) {
      options.results_folder = output_.compare_folder / row_.program;
      attempt("compared", [&] { compare_strategies(options); });
    }
    return exit_code_;
  }

 private:
  void attempt(const std::string& way, const std::function<void()>& work) {
    const std::string title = fmt::format("{}, {}", row_.program, way);
    output_.report(fmt::format("\n== {}\n", title));
    const Doing doing(title);
    verifier_.reset();
    try {
      work();
    } catch (const std::exception& error) {
      output_.report(fmt::format("failed: {}\n", error.what()));
      exit_code_ = std::max(exit_code_, frontend::exit_code_of(error));
    }
  }

  /// All are timed again after each new graph, since a fault in the next would end the measuring.
  void compete(const std::string& way, TimesColumn column,
               const std::function<OptimizedGraph()>& make) {
    attempt(way, [&] {
      const OptimizedGraph& result = results_.emplace_back(make());
      output_.report(result.account().text);
      const ReadyPlan graph{replay(result.graph())};
      verifier_.verify(graph, fmt::format("the {} graph", way));
      enter(column, graph);
    });
    time_all();
    output_.row(row_);
  }

  OptimizedGraph optimize_and_time(const GraphOptions& options) {
    std::optional<OptimizedGraph> result;
    const auto call_ms = [&] {
      result.reset();  // So that a call can borrow nothing from the last one's result.
      const Stopwatch stopwatch;
      result = optimize(program_.graph(), options);
      return 1e3 * stopwatch.seconds();
    };
    row_.first_optimize_ms = call_ms();
    std::vector<double> warm_ms(5);
    std::ranges::generate(warm_ms, call_ms);
    row_.optimize_ms = summarize(warm_ms).median;
    row_.nodes = result->account().nodes_before;
    row_.optimized_nodes = result->account().nodes_after;
    output_.row(row_);
    return *result;
  }

  void enter(TimesColumn column, const ReadyPlan& graph) {
    sources_.push_back(timer_.source(graph));
    columns_.push_back(column);
  }

  void time_all() {
    const Doing doing("timing " + row_.program);
    const std::vector<Samples> series = sample_in_turns(sources_, StoppingRule());
    for (std::size_t i = 0; i < series.size(); ++i) {
      const Times times = summarize(series[i]);
      if (!times.gated) output_.report("A graph was timed without the gate, so with host time.\n");
      row_.*columns_[i] = times;
    }
  }

  void compare_strategies(const GraphOptions& options) {
    const Result result = compare(program_.graph(), options);
    output_.report(result.text);
    if (std::ranges::count(result.rows, "wrong", &Result::Row::status) > 0) {
      throw WrongResultError("a strategy's outputs are wrong");
    }
  }

  const examples::Program& program_;
  const TrialOutput& output_;
  GraphRow row_;
  ExitCode exit_code_ = ExitCode::success;
  Stream stream_ = make_stream();
  ReadyPlan original_;
  GraphVerifier verifier_;
  // No program's work depends on its values, so nothing is restored between samples.
  Mix no_mix_;
  MixMemory no_memory_{no_mix_};
  Timer timer_;
  std::vector<OptimizedGraph> results_;
  std::vector<std::function<Sample()>> sources_;
  std::vector<TimesColumn> columns_;  // One for each source.
};

}  // namespace

ExitCode run_trial(const std::string& name, const examples::Program& program,
                   const DeviceSpec& device, const TrialOutput& output) {
  const Doing doing(name);
  return Trial(name, program, device, output).run();
}

}  // namespace fatkernel::bench
