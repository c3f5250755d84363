#include "bench/fixture.hpp"

#include <memory>
#include <sstream>
#include <vector>

#include <benchmark/benchmark.h>
#include <fmt/format.h>
#include <unistd.h>

#include "bench/selection.hpp"

namespace fatkernel::bench {
namespace {

/// One mix under one strategy. Google Benchmark would run a 5 us kernel hundreds of thousands of
/// times and one strategy after another, so the harness takes the samples, and each repetition here
/// is one iteration whose manual time is their median.
class PairFixture : public benchmark::Fixture {
 public:
  PairFixture(const Experiment& experiment, const Strategy& strategy, Cache cache,
              const Measure& measure)
      : experiment_(experiment), strategy_(strategy), cache_(cache), measure_(measure) {
    SetName(benchmark_name(experiment, strategy, cache).c_str());
    Iterations(1)->UseManualTime();
  }

 protected:
  void BenchmarkCase(benchmark::State& state) override {
    const Measurement& measurement = measure_(experiment_, strategy_.name, cache_);
    const Row& row = measurement.row;
    if (row.status != Status::ok) {
      state.SkipWithError((name_of(row.status) + (": " + row.note)).c_str());
      return;
    }
    const Times& times = measurement.repetitions.at(repetition_++);
    while (state.KeepRunning()) state.SetIterationTime(times.gpu_us.median / 1e6);
    state.SetLabel(fmt::format("{}{}{}", times.gated ? "gated" : "ungated",
                               row.limit.empty() ? "" : " limit=", row.limit));
    state.counters["gpu_us"] = times.gpu_us.median;
    state.counters["wall_us"] = times.wall_us;
    state.counters["submit_us"] = times.submit_us;
    state.counters["samples"] = static_cast<double>(times.samples);
    if (row.floor_us) state.counters["floor_us"] = *row.floor_us;
    if (row.sm) {
      state.counters["sm_idle_pct"] = row.sm->idle_pct;
      state.counters["sm_imbalance_pct"] = row.sm->imbalance_pct;
      state.counters["tail_us"] = row.sm->tail_us;
    }
    if (row.trace_overhead_pct) state.counters["trace_overhead_pct"] = *row.trace_overhead_pct;
    if (measurement.repetitions.size() > 1) return;  // The extras would seem to have no spread.
    for (const auto& [name, value] : row.extras) state.counters[name] = value;
  }

 private:
  const Experiment& experiment_;
  const Strategy& strategy_;
  Cache cache_;
  const Measure& measure_;
  std::size_t repetition_ = 0;
};

/// Writes to `text` if there is one, and otherwise to the standard streams.
std::unique_ptr<benchmark::BenchmarkReporter> make_reporter(const Options& options,
                                                            const std::string& format,
                                                            std::ostream* text) {
  std::unique_ptr<benchmark::BenchmarkReporter> reporter;
  if (format == "json") {
    reporter = std::make_unique<benchmark::JSONReporter>();
  } else {
    using Console = benchmark::ConsoleReporter;
    const bool color =
        text == nullptr && (options.color == "auto" ? isatty(STDOUT_FILENO) != 0
                                                    : options.color.find_first_of("ty1") == 0);
    const Console::OutputOptions plain = options.tabular ? Console::OO_Tabular : Console::OO_None;
    const Console::OutputOptions colored =
        options.tabular ? Console::OO_ColorTabular : Console::OO_Color;
    reporter = std::make_unique<Console>(color ? colored : plain);
  }
  if (text != nullptr) {
    reporter->SetOutputStream(text);
    reporter->SetErrorStream(text);
  }
  return reporter;
}

/// Hands every report to two reporters. Google Benchmark's own second reporter is tied to a file
/// that it truncates at the start, which would lose the previous results if the run failed.
class BothReporters : public benchmark::BenchmarkReporter {
 public:
  BothReporters(BenchmarkReporter& first, BenchmarkReporter& second) : both_{&first, &second} {}

  bool ReportContext(const Context& context) override {
    return both_[0]->ReportContext(context) && both_[1]->ReportContext(context);
  }
  void ReportRuns(const std::vector<Run>& runs) override {
    for (BenchmarkReporter* reporter : both_) reporter->ReportRuns(runs);
  }
  void Finalize() override {
    for (BenchmarkReporter* reporter : both_) reporter->Finalize();
  }

 private:
  std::vector<BenchmarkReporter*> both_;
};

void initialize(const Options& options) {
  std::vector<std::string> flags = options.benchmark_flags;
  flags.push_back(fmt::format("--benchmark_repetitions={}", options.settings.repetitions));
  flags.push_back("--benchmark_time_unit=" + options.time_unit);
  if (!options.context.empty()) {
    flags.push_back(fmt::format("--benchmark_context={}", fmt::join(options.context, ",")));
  }
  // The library keeps the pointer to the program's name.
  static std::string program = "fatkernel-bench";
  std::vector<char*> argv = {program.data()};
  for (std::string& flag : flags) argv.push_back(flag.data());
  int argc = static_cast<int>(argv.size());
  benchmark::Initialize(&argc, argv.data());
}

}  // namespace

std::string run_benchmarks(std::span<const Experiment> experiments, const Options& options,
                           const Measure& measure) {
  initialize(options);
  benchmark::ClearRegisteredBenchmarks();
  for (const Experiment& experiment : experiments) {
    for (const Cache cache : experiment.caches) {
      for (const Strategy& strategy : experiment.strategies) {
        // The registry takes ownership.
        benchmark::internal::RegisterBenchmarkInternal(
            std::make_unique<PairFixture>(experiment, strategy, cache, measure).release());
      }
    }
  }
  std::ostringstream unwanted;
  std::ostringstream for_file;
  const auto display =
      make_reporter(options, options.format, options.format.empty() ? &unwanted : nullptr);
  const auto file = make_reporter(options, options.benchmark_out_format, &for_file);
  BothReporters both(*display, *file);
  benchmark::RunSpecifiedBenchmarks(&both, "all");
  return for_file.str();
}

}  // namespace fatkernel::bench
