#include "harness/measure/comparison.hpp"

#include <algorithm>
#include <utility>

#include <fmt/core.h>
#include <nvtx3/nvtx3.hpp>

#include "harness/gpu/device.hpp"
#include "harness/gpu/executor.hpp"
#include "harness/measure/timer.hpp"
#include "harness/measure/tracer.hpp"
#include "harness/measure/verifier.hpp"
#include "harness/model/errors.hpp"

namespace fatkernel {
namespace {

using Source = std::function<Sample()>;

/// A strategy whose candidate plans have all been verified.
struct Contender {
  std::size_t strategy;
  std::string label;  // "mix/strategy"
  std::vector<Plan> plans;
  std::vector<Enqueue> work;  // One per plan.
};

void reject(Measurement& measurement, Status status, const std::string& reason) {
  measurement.row.status = status;
  measurement.row.note = reason;
}

/// Calls `work` inside an NVTX range, and puts the same name on a fault.
template <class Work>
auto named(const std::string& name, Work work) {
  const nvtx3::scoped_range range(name);
  try {
    return work();
  } catch (const CudaError& error) {
    throw CudaError(error.code(), name);
  }
}

/// Empty if the plan calls a library, whose launches cannot be counted from outside.
std::optional<std::size_t> count_launches(const Mix& mix, const Plan& plan) {
  const bool all_kernels = std::ranges::all_of(mix.tasks, &Task::launch);
  return all_kernels ? std::optional(plan.steps.size()) : std::nullopt;
}

/// Times the candidates briefly and returns the index of the fastest. These samples are not
/// reported, since the winner of a noisy race looks better than it is.
std::size_t tune(const std::vector<Source>& candidates, double max_seconds) {
  if (candidates.size() == 1) return 0;
  const std::vector<Samples> series = sample_in_turns(
      candidates, {.min_rounds = 9, .noise_share = 0.02, .max_seconds = max_seconds});
  const auto gpu_us = [](const Samples& samples) { return summarize(samples).gpu_us.median; };
  return std::ranges::min_element(series, {}, gpu_us) - series.begin();
}

void add_speedups(std::span<Measurement> measurements) {
  const auto baseline = std::ranges::find(measurements, baseline_strategy,
                                          [](const Measurement& m) { return m.row.strategy; });
  if (baseline == measurements.end()) return;
  const std::optional<Times> serial = baseline->row.times;
  for (Measurement& measurement : measurements) {
    Row& row = measurement.row;
    if (!serial || !row.times) continue;
    row.speedup = serial->gpu_us.median / row.times->gpu_us.median;
    if (row.times->gated && !serial->gated) row.note = "the speedup is over an ungated time";
  }
}

/// One mix on the GPU, with its right answer.
class Contest {
 public:
  Contest(const Mix& mix, const Fuser& fuser, const DeviceSpec& device, const Settings& settings)
      : fuser_(fuser),
        device_(device),
        settings_(settings),
        dependencies_(find_dependencies(mix)),
        memory_(mix),
        verifier_(memory_, fuser, stream_.get()) {}

  /// Throws WrongResultError if any of the strategy's plans is wrong.
  void enter(std::size_t index, const Strategy& strategy, const std::string& label) {
    Contender contender{
        index,
        label,
        strategy.plan({memory_.mix(), dependencies_, device_, fuser_, settings_.max_streams}),
        {}};
    for (const Plan& plan : contender.plans) {
      named("verify " + label,
            [&] { verifier_.verify(contender.work.emplace_back(prepare(plan, memory_, fuser_))); });
    }
    contenders_.push_back(std::move(contender));
  }

  /// Fills in `measurements[strategy]` for each contender.
  void measure(Cache cache, std::span<Measurement> measurements) const {
    Timer timer(memory_, stream_.get(), cache, device_);
    const double side_seconds = settings_.stopping.max_seconds / 4;
    std::vector<const Plan*> plans;
    std::vector<Source> sources;
    for (const Contender& contender : contenders_) {
      std::vector<Source> candidates;
      candidates.reserve(contender.work.size());
      for (const Enqueue& work : contender.work) {
        candidates.emplace_back([source = timer.source(work), &contender] {
          return named(contender.label, std::cref(source));
        });
      }
      const std::size_t best = tune(candidates, side_seconds);
      plans.push_back(&contender.plans[best]);
      sources.push_back(std::move(candidates[best]));
    }

    std::vector<std::vector<Samples>> repetitions(settings_.repetitions);
    for (auto& series : repetitions) series = sample_in_turns(sources, settings_.stopping);

    const Tracer tracer(memory_, fuser_, verifier_, stream_.get(), device_.sm_count);
    for (std::size_t i = 0; i < contenders_.size(); ++i) {
      Measurement& measurement = measurements[contenders_[i].strategy];
      Row& row = measurement.row;
      try {
        TracedRun traced = named("trace " + contenders_[i].label, [&] {
          return tracer.trace(*plans[i], sources[i], timer, side_seconds);
        });
        row.sm = sm_metrics(traced.trace);
        row.trace_overhead_pct = traced.overhead_pct;
        measurement.trace = std::move(traced.trace);
      } catch (const WrongResultError& error) {
        reject(measurement, Status::wrong, fmt::format("when traced, {}", error.what()));
        continue;
      }
      Samples pooled;
      for (const std::vector<Samples>& series : repetitions) {
        measurement.repetitions.push_back(summarize(series[i]));
        pooled.insert(pooled.end(), series[i].begin(), series[i].end());
      }
      row.status = Status::ok;
      row.plan = plans[i]->summary;
      row.launches = count_launches(memory_.mix(), *plans[i]);
      row.times = summarize(pooled);
    }
    add_speedups(measurements);
  }

 private:
  const Fuser& fuser_;
  const DeviceSpec& device_;
  const Settings& settings_;
  Dependencies dependencies_;
  Stream stream_ = make_stream();
  MixMemory memory_;
  Verifier verifier_;
  std::vector<Contender> contenders_;
};

}  // namespace

std::size_t required_bytes(const Mix& mix, const DeviceSpec& device, const Settings& settings) {
  std::size_t bytes = 0;
  for (const Cache cache : settings.caches) {
    bytes = std::max(bytes, Timer::scratch_bytes(cache, device));
  }
  for (const Buffer& buffer : mix.buffers) bytes += buffer.size * sizeof(float);
  return bytes + Verifier::scratch_bytes(mix) + Tracer::scratch_bytes(mix);
}

std::vector<Measurement> compare(const std::string& name, const Mix& mix,
                                 std::span<const Strategy> strategies, const Fuser& fuser,
                                 const DeviceSpec& device, const Settings& settings) {
  validate(mix);
  std::vector<Measurement> blank;
  for (const Cache cache : settings.caches) {
    for (const Strategy& strategy : strategies) {
      blank.emplace_back().row = {.mix = name,
                                  .strategy = strategy.name,
                                  .cache = cache,
                                  .device = device.name,
                                  .tasks = mix.tasks.size()};
    }
  }
  const auto reject_all = [&](Status status, const std::string& reason) {
    for (Measurement& measurement : blank) reject(measurement, status, reason);
    return blank;
  };
  const std::size_t needed = required_bytes(mix, device, settings);
  const std::size_t free = free_device_bytes();
  const std::string too_big =
      fmt::format("it needs {:.2f} GiB of GPU memory and some to spare, and {:.2f} GiB are free",
                  static_cast<double>(needed) / (1 << 30), static_cast<double>(free) / (1 << 30));
  if (needed > free) return reject_all(Status::skipped, too_big);

  try {
    const nvtx3::scoped_range range(name);
    std::vector<Measurement> measurements = blank;
    Contest contest(mix, fuser, device, settings);
    const std::size_t count = strategies.size();
    for (std::size_t i = 0; i < count; ++i) {
      try {
        contest.enter(i, strategies[i], name + "/" + strategies[i].name);
      } catch (const WrongResultError& error) {
        for (std::size_t row = i; row < measurements.size(); row += count) {
          reject(measurements[row], Status::wrong, error.what());
        }
      }
    }
    for (std::size_t i = 0; i < settings.caches.size(); ++i) {
      contest.measure(settings.caches[i], std::span(measurements).subspan(i * count, count));
    }
    return measurements;
  } catch (const WrongResultError& error) {
    return reject_all(Status::wrong, fmt::format("run alone, {}", error.what()));
  } catch (const CudaError& error) {
    if (error.code() != cudaErrorMemoryAllocation) throw;
    return reject_all(Status::skipped, too_big);
  }
}

}  // namespace fatkernel
