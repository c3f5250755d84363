#include "bench/graphs/graph_trial.hpp"

#include <algorithm>
#include <cstddef>
#include <exception>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include <fmt/core.h>

#include "bench/graphs/graph_verifier.hpp"
#include "bench/graphs/update_trial.hpp"
#include "harness/measure/timer.hpp"
#include "harness/measure/watchdog.hpp"
#include "harness/model/statistics.hpp"
#include "harness/runtime/runtime.hpp"
#include "harness/support/stopwatch.hpp"
#include "tools/common/exit_code.hpp"

namespace fatkernel::bench {
namespace {

using TimesColumn = std::optional<Times> GraphRow::*;

/// A program's graph after `optimize`, or after `optimize_in_place` if it has conditional nodes.
struct Optimized {
  examples::Capture capture{};             ///< Empty if the program's own graph served.
  std::optional<OptimizedGraph> result{};  ///< Absent if the capture was edited in place.
  std::vector<Account> accounts{};         ///< Those of the bodies, then the graph's.
  double milliseconds = 0;                 ///< That the calls took together.

  [[nodiscard]] cudaGraph_t graph() const { return result ? result->graph() : capture.graph.get(); }

  [[nodiscard]] std::size_t total(std::size_t Account::* nodes) const {
    std::size_t sum = 0;
    for (const Account& account : accounts) sum += account.*nodes;
    return sum;
  }
};

Optimized optimize_program(const examples::Program& program, const GraphOptions& options) {
  Optimized optimized;
  if (program.recapture) optimized.capture = program.recapture();
  const auto& [graph, bodies] = optimized.capture;
  const Stopwatch stopwatch;
  if (bodies.empty()) {
    optimized.result = optimize(graph ? graph.get() : program.graph(), options);
    optimized.accounts.push_back(optimized.result->account());
  } else {
    GraphOptions for_body = options;
    for_body.name += "_body";
    for (cudaGraph_t body : bodies) optimized.accounts.push_back(optimize_in_place(body, for_body));
    optimized.accounts.push_back(optimize_in_place(graph.get(), options));
  }
  optimized.milliseconds = 1e3 * stopwatch.seconds();
  return optimized;
}

ReadyPlan make_ready(const examples::Program& program, cudaGraph_t graph) {
  const auto instance =
      std::make_shared<const GraphExec>(instantiate(graph, program.instance_flags));
  return {[instance](cudaStream_t stream) { launch_graph(*instance, stream); }};
}

class Trial {
 public:
  Trial(const std::string& name, const examples::Program& program, const DeviceSpec& device,
        const TrialOutput& output)
      : program_(program),
        output_(output),
        row_{.program = name, .device = device.name},
        original_(make_ready(program, program.graph())),
        verifier_(program, original_, stream_.get()),
        timer_(no_memory_, stream_.get(), Cache::warm, device) {
    enter(&GraphRow::original, original_);
  }

  ExitCode run() {
    GraphOptions options = program_.options;
    options.name = row_.program;
    compete("optimized", &GraphRow::optimized, [&] { return optimize_and_time(options); });
    if (program_.capture_step) attempt("updated", [&] { time_updates(options); });
    options.buffers = program_.buffers;
    compete("named", &GraphRow::named, [&] { return optimize_program(program_, options); });
    if (program_.recapture) return exit_code_;  // Tuning and `compare` need a graph's clones.
    options.tune = true;
    compete("tuned", &GraphRow::tuned, [&] { return optimize_program(program_, options); });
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
  void compete(const std::string& way, TimesColumn column, const std::function<Optimized()>& make) {
    attempt(way, [&] {
      const Optimized& result = results_.emplace_back(make());
      for (const Account& account : result.accounts) output_.report(account.text);
      const ReadyPlan graph = make_ready(program_, result.graph());
      verifier_.verify(graph, fmt::format("the {} graph", way));
      enter(column, graph);
    });
    time_all();
    output_.row(row_);
  }

  Optimized optimize_and_time(const GraphOptions& options) {
    Optimized result;
    const auto call_ms = [&] {
      result = {};  // So that a call can borrow nothing from the last one's result.
      result = optimize_program(program_, options);
      return result.milliseconds;
    };
    row_.first_optimize_ms = call_ms();
    std::vector<double> warm_ms(5);
    std::ranges::generate(warm_ms, call_ms);
    row_.optimize_ms = summarize(warm_ms).median;
    row_.nodes = result.total(&Account::nodes_before);
    row_.optimized_nodes = result.total(&Account::nodes_after);
    output_.row(row_);
    return result;
  }

  void time_updates(const GraphOptions& options) {
    const UpdateTimes times = run_update_trial(program_, options, verifier_, stream_.get());
    row_.update_us_per_node = times.optimized_us_per_node;
    row_.plain_update_us_per_node = times.plain_us_per_node;
    output_.report(fmt::format("`update` takes {:.3f} us a node, and cudaGraphExecUpdate {:.3f}.\n",
                               times.optimized_us_per_node, times.plain_us_per_node));
    output_.row(row_);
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
  std::vector<Optimized> results_;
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
