#include "harness/measure/sampling.hpp"

#include <algorithm>
#include <numeric>
#include <random>

#include "harness/support/stopwatch.hpp"

namespace fatkernel {

bool StoppingRule::done(std::span<const Samples> series, double elapsed_seconds) const {
  constexpr std::size_t fewest_samples = 5;
  return std::ranges::all_of(series, [&](const Samples& samples) {
    const Times times = summarize(samples);  // Without the samples that an ungated series drops.
    if (times.samples >= fewest_samples && elapsed_seconds >= max_seconds) return true;
    return times.samples >= min_rounds &&
           times.gpu_us.noise <= std::max(noise_share * times.gpu_us.median, noise_floor_us);
  });
}

std::vector<Samples> sample_in_turns(std::span<const std::function<Sample()>> sources,
                                     const StoppingRule& rule) {
  std::vector<Samples> series(sources.size());
  std::vector<std::size_t> order(sources.size());
  std::iota(order.begin(), order.end(), 0);
  std::mt19937 random(sources.size());  // Repeatable: the order need only be unbiased.
  const Stopwatch stopwatch;
  do {
    std::ranges::shuffle(order, random);
    for (const std::size_t source : order) series[source].push_back(sources[source]());
  } while (!rule.done(series, stopwatch.seconds()));
  return series;
}

Samples pool(std::span<const Samples> series) {
  Samples pooled;
  for (const Samples& samples : series) pooled.insert(pooled.end(), samples.begin(), samples.end());
  return pooled;
}

Times summarize(const Samples& samples) {
  const bool gated = samples.at(samples.size() - 1).gated;
  const auto values = [&](double Sample::* field) {
    std::vector<double> result;
    for (const Sample& sample : samples) {
      if (sample.gated == gated) result.push_back(sample.*field);
    }
    return result;
  };
  const std::vector<double> gpu_us = values(&Sample::gpu_us);
  return {.gated = gated,
          .samples = gpu_us.size(),
          .gpu_us = summarize(gpu_us),
          .wall_us = summarize(values(&Sample::wall_us)).median,
          .submit_us = summarize(values(&Sample::submit_us)).median};
}

}  // namespace fatkernel
