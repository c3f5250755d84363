// Does waiting for the GPU cost me a CPU core? One thread launches a kernel of about 2 ms and waits
// for it, over and over: alone, and beside OpenMP work.
#include <chrono>
#include <ctime>
#include <future>
#include <optional>

#include <fatkernel/completion.hpp>

#include "bench/cores.hpp"
#include "bench/openmp_load.hpp"
#include "bench/study.hpp"
#include "harness/model/errors.hpp"
#include "harness/support/stopwatch.hpp"

namespace fatkernel::bench {
namespace {

using namespace std::chrono_literals;

constexpr int idle_rounds = 12;
constexpr int load_rounds = 5;
constexpr std::size_t load_pieces = 40;

/// Their lengths differ, or a thread that polls would always wake at the same point.
void add_kernels(MixBuilder& builder, const DeviceSpec& /*device*/) {
  for (int i = 0; i < 8; ++i) builder.spin(1, 2ms + (i * 20us));
}

/// No way at all stands for cudaStreamSynchronize.
constexpr std::pair<const char*, std::optional<Wait>> ways[] = {
    {"synchronize", std::nullopt}, {"spin", Wait::spin}, {"yield", Wait::yield},
    {"block", Wait::block},        {"poll", Wait::poll}, {"callback", Wait::callback}};

class Waiter {
 public:
  Waiter(const MeasurementContext& context, const Subject& subject) : context_(context) {
    for (const Step& step : subject.plan.steps) {
      kernels_.emplace_back(prepare({"one kernel", {step}}, context.memory, context.code));
    }
    if (const std::optional<Wait> way = variant_of(ways, subject.row)) completion_.emplace(*way);
  }

  void run_all(std::vector<double>& wakes_us) {
    for (const Enqueue& kernel : kernels_) run(kernel, wakes_us);
  }

 private:
  /// Runs a kernel and waits. The wake-up latency is the host's time from opening the gate until it
  /// runs again, less the GPU's own time. It is not kept if the gate opened by itself.
  void run(const Enqueue& kernel, std::vector<double>& wakes_us) {
    Stopwatch stopwatch;
    double waited_us = 0;
    const auto queue = [&] {
      record_event(start_, context_.stream);
      kernel(context_.stream);
      record_event(stop_, context_.stream);
      if (completion_) completion_->record(context_.stream);
      stopwatch = {};
    };
    const auto wait = [&] {
      completion_ ? completion_->wait() : check(cudaStreamSynchronize(context_.stream), "waiting");
      waited_us = stopwatch.microseconds();
      // The gate waits too, and would hide this.
      if (cudaEventQuery(stop_.get()) == cudaErrorNotReady) {
        throw WrongResultError("a wait returned before its kernel had ended");
      }
    };
    if (gate_.hold(context_.stream, 20ms, queue, wait)) {
      wakes_us.push_back(waited_us - elapsed_us(start_.get(), stop_.get()));
    }
  }

  const MeasurementContext& context_;
  std::vector<Enqueue> kernels_;
  std::optional<Completion> completion_;
  Gate gate_;
  Event start_ = make_event(cudaEventDefault);
  Event stop_ = make_event(cudaEventDefault);
};

/// Calls `measure` with a waiter, and verifies what it ran.
template <class Measure>
void with_waiter(const MeasurementContext& context, const Subject& subject, Measure measure) {
  Waiter waiter(context, subject);
  context.verifier.reset();
  measure(waiter);
  context.verifier.check_outputs();
}

void wait_alone(const MeasurementContext& context, const Subject& subject) {
  with_waiter(context, subject, [&](Waiter& waiter) {
    std::vector<double> wakes_us;
    const Stopwatch stopwatch;
    const std::clock_t cpu_before = std::clock();  // Of all threads, the driver's too.
    for (int i = 0; i < idle_rounds; ++i) waiter.run_all(wakes_us);
    const double cpu_s = static_cast<double>(std::clock() - cpu_before) / CLOCKS_PER_SEC;
    if (wakes_us.empty())
      throw UnsupportedError("launches block here, so there is no wait to time");
    subject.row.extras = {{"cpu_pct", 100 * cpu_s / stopwatch.seconds()},
                          {"wake_us", quantile(wakes_us, 0.5)},
                          {"wake_us_p95", quantile(wakes_us, 0.95)}};
  });
}

/// On a thread of its own, whose OpenMP team ends with it and does not spin on.
std::future<LoadResult> start_load(std::size_t threads, Schedule schedule) {
  return std::async(std::launch::async, run_openmp_load, threads, load_pieces, schedule);
}

void wait_beside_load(const MeasurementContext& context, std::span<const Subject> subjects,
                      std::size_t threads, Schedule schedule) {
  std::vector<double> alone_s;
  std::vector<std::vector<double>> beside_s(subjects.size());
  std::vector<std::vector<double>> wakes_us(subjects.size());
  for (int round = 0; round < load_rounds; ++round) {
    const LoadResult alone = start_load(threads, schedule).get();
    alone_s.push_back(alone.seconds);
    for (std::size_t i = 0; i < subjects.size(); ++i) {
      with_waiter(context, subjects[i], [&](Waiter& waiter) {
        std::future<LoadResult> load = start_load(threads, schedule);
        do waiter.run_all(wakes_us[i]);
        while (load.wait_for(0s) != std::future_status::ready);
        const LoadResult beside = load.get();
        if (beside.checksum != alone.checksum) throw WrongResultError("the OpenMP work is wrong");
        beside_s[i].push_back(beside.seconds);
      });
    }
  }
  for (std::size_t i = 0; i < subjects.size(); ++i) {
    auto& extras = subjects[i].row.extras;
    extras["omp_threads"] = static_cast<double>(threads);
    extras["omp_slowdown_pct"] = 100 * ((quantile(beside_s[i], 0.5) / quantile(alone_s, 0.5)) - 1);
    if (!wakes_us[i].empty()) extras["loaded_wake_us"] = quantile(wakes_us[i], 0.5);
  }
}

/// `cores` is 0 for all that the process may use. OpenMP leaves `spare` of them alone.
Experiment on_cores(const char* mix, std::size_t cores, std::size_t spare,
                    Schedule schedule = Schedule::lockstep) {
  const auto measure = [=](const MeasurementContext& context, std::span<const Subject> subjects) {
    require_free_openmp_threads(cores > 0 ? cores : usable_cores());
    std::optional<HeldToCores> hold;
    if (cores > 0) hold.emplace(cores);
    if (usable_cores() <= spare) throw UnsupportedError("this process may use only one core");
    for (const Subject& subject : subjects) wait_alone(context, subject);
    wait_beside_load(context, subjects, usable_cores() - spare, schedule);
  };
  return study_point("host_waits", mix, "", add_kernels, serial_variants(ways),
                     followed_by(measure));
}

}  // namespace

std::vector<Experiment> host_waits_study() {
  return {on_cores("all_cores", 0, 0), on_cores("two_cores", 2, 0), on_cores("one_spare", 0, 1),
          on_cores("dynamic_loop", 0, 0, Schedule::dynamic)};
}

}  // namespace fatkernel::bench
