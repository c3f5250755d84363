#include "harness/measure/comparison.hpp"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include <fmt/core.h>
#include <nvtx3/nvtx3.hpp>

#include "harness/measure/autotuner.hpp"
#include "harness/model/errors.hpp"
#include "harness/runtime/contexts.hpp"
#include "harness/runtime/device.hpp"

namespace fatkernel {
namespace {

void add_speedups(std::span<Measurement> measurements) {
  const auto baseline = std::ranges::find(measurements, baseline_strategy,
                                          [](const Measurement& m) { return m.row.strategy; });
  if (baseline == measurements.end()) return;
  const std::optional<Times> serial = baseline->row.times;
  for (Measurement& measurement : measurements) {
    Row& row = measurement.row;
    if (!serial || !row.times) continue;
    row.speedup = serial->gpu_us.median / row.times->gpu_us.median;
    if (row.times->gated && serial->blocks_host())
      row.add_note("the speedup is over an ungated time");
  }
}

}  // namespace

std::size_t default_set_ups() {
  const char* const asked = std::getenv("FATKERNEL_SET_UPS");
  if (asked == nullptr || *asked == '\0') return usual_set_ups;
  char* end = nullptr;
  const unsigned long count = std::strtoul(asked, &end, 10);
  if (*end == '\0' && count >= 1 && count <= most_set_ups) return count;
  throw InputError(
      fmt::format("FATKERNEL_SET_UPS must be a whole number from 1 to {}", most_set_ups));
}

std::vector<std::vector<Samples>> sample_repeatedly(
    std::span<const std::function<Sample()>> sources, const Settings& settings) {
  std::vector<std::vector<Samples>> result(sources.size());
  for (std::size_t repetition = 0; repetition < settings.repetitions; ++repetition) {
    std::vector<Samples> series = sample_in_turns(sources, settings.stopping);
    for (std::size_t i = 0; i < sources.size(); ++i) result[i].push_back(std::move(series[i]));
  }
  return result;
}

void Measurement::accept(const std::vector<Samples>& series) {
  repetitions.clear();
  for (const Samples& samples : series) repetitions.push_back(summarize(samples));
  row.status = Status::ok;
  row.times = summarize(pool(series));
}

void Measurement::reject(Status status, const std::string& reason) {
  *this = {.row = {.mix = row.mix,
                   .strategy = row.strategy,
                   .cache = row.cache,
                   .device = row.device,
                   .status = status,
                   .note = reason,
                   .tasks = row.tasks}};
}

std::size_t required_bytes(const Mix& mix, const DeviceSpec& device, const Settings& settings) {
  std::size_t bytes = 0;
  for (const Cache cache : settings.caches) {
    bytes = std::max(bytes, Timer::scratch_bytes(cache, device));
  }
  for (const Buffer& buffer : mix.buffers) {
    const bool allocated = buffer.borrowed == nullptr || buffer.space == Space::pageable;
    if (allocated && !buffer.is_pinned()) bytes += buffer.bytes() + (2 * settings.guard_bytes);
    if (buffer.init.kind == Init::Kind::data) bytes += buffer.bytes();
  }
  return bytes + Verifier::scratch_bytes(mix) + Tracer::scratch_bytes(mix);
}

std::vector<Measurement> compare(const std::string& name, const Mix& mix,
                                 std::span<const Strategy> strategies, const DeviceCode& code,
                                 const DeviceSpec& device, const Settings& settings,
                                 const std::function<void(Round&)>& measure) {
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
    for (Measurement& measurement : blank) measurement.reject(status, reason);
    return blank;
  };
  const std::size_t needed = required_bytes(mix, device, settings);
  if (settings.contexts && needed + context_bytes > free_device_bytes()) settings.contexts->clear();
  const std::size_t free = free_device_bytes();
  const std::string too_big =
      fmt::format("it needs {:.2f} GiB of GPU memory and some to spare, and {:.2f} GiB are free",
                  static_cast<double>(needed) / (1 << 30), static_cast<double>(free) / (1 << 30));
  if (needed > free) return reject_all(Status::skipped, too_big);

  try {
    const nvtx3::scoped_range range(name);
    std::vector<Measurement> measurements = blank;
    Autotuner autotuner(mix, code, device, settings);
    const std::size_t count = strategies.size();
    for (std::size_t i = 0; i < count; ++i) {
      const std::string label = name + "/" + strategies[i].name;
      const auto reject = [&](Status status, const std::string& reason) {
        for (std::size_t row = i; row < measurements.size(); row += count) {
          measurements[row].reject(status, reason);
        }
      };
      try {
        const std::string obstacle = autotuner.enter(i, strategies[i], label);
        if (!obstacle.empty()) reject(Status::skipped, obstacle);
      } catch (const WrongResultError& error) {
        reject(Status::wrong, error.what());
      } catch (const UnsupportedError& error) {
        reject(Status::skipped, error.what());
      } catch (const InputError& error) {
        throw InputError(label + ": " + error.what());
      }
    }
    for (std::size_t i = 0; i < settings.caches.size(); ++i) {
      const std::span rows = std::span(measurements).subspan(i * count, count);
      Round round(autotuner, settings.caches[i], rows);
      measure ? measure(round) : round.measure();
      add_speedups(rows);
    }
    return measurements;
  } catch (const WrongResultError& error) {
    return reject_all(Status::wrong, fmt::format("run alone, {}", error.what()));
  } catch (const UnsupportedError& error) {
    return reject_all(Status::skipped, error.what());
  } catch (const CudaError& error) {
    if (error.code() != cudaErrorMemoryAllocation) throw;
    return reject_all(Status::skipped, too_big);
  }
}

}  // namespace fatkernel
