#include "harness/measure/sampling.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <numeric>
#include <optional>
#include <random>

#include "harness/support/stopwatch.hpp"

namespace fatkernel {
namespace {

// docs/measuring.md states these.
constexpr double least_slow_share = 0.3;  // The tuner, too, judges a plan by its 70th percentile.
constexpr double gate_slowdown = 1.02;

using Field = double Sample::*;

Samples timed_like_the_last(Samples samples) {
  const bool gated = samples.at(samples.size() - 1).gated;
  std::erase_if(samples, [&](const Sample& sample) { return sample.gated != gated; });
  return samples;
}

std::vector<double> values_of(std::span<const Sample> samples, Field field) {
  std::vector<double> values(samples.size());
  std::ranges::transform(samples, values.begin(), field);
  return values;
}

/// Of the samples that rank from `first` to before `last` by that field.
Summary summarize_ranks(Samples samples, Field field, std::size_t first, std::size_t last) {
  std::ranges::sort(samples, {}, field);
  std::vector<std::vector<double>> by_set_up(std::ranges::max(samples, {}, &Sample::set_up).set_up +
                                             1);
  for (std::size_t i = first; i < last; ++i)
    by_set_up[samples[i].set_up].push_back(samples[i].*field);
  std::erase(by_set_up, std::vector<double>());
  return summarize_groups(by_set_up);
}

}  // namespace

bool StoppingRule::done(const Samples& all, double elapsed_seconds) const {
  constexpr std::size_t fewest_samples = 5;
  const Samples samples = timed_like_the_last(all);
  if (samples.size() < fewest_samples || samples.back().more_set_ups) return false;
  if (elapsed_seconds >= max_seconds) return true;
  if (samples.size() < min_rounds) return false;
  const Summary gpu_us = summarize(values_of(samples, &Sample::gpu_us));
  return gpu_us.noise <= std::max(noise_share * gpu_us.median, noise_floor_us);
}

std::vector<Samples> sample_in_turns(std::span<const SampleSource> sources,
                                     const StoppingRule& rule) {
  std::vector<Samples> series(sources.size());
  std::vector<std::size_t> order(sources.size());
  std::iota(order.begin(), order.end(), 0);
  std::mt19937 random(sources.size());  // Repeatable: the order need only be unbiased.
  const Stopwatch stopwatch;
  while (!order.empty()) {
    std::ranges::shuffle(order, random);
    for (const std::size_t source : order) series[source].push_back(sources[source]());
    const double seconds = stopwatch.seconds();
    std::erase_if(order, [&](std::size_t source) { return rule.done(series[source], seconds); });
  }
  return series;
}

Samples pool(std::span<const Samples> series) {
  Samples pooled;
  for (const Samples& samples : series) pooled.insert(pooled.end(), samples.begin(), samples.end());
  return pooled;
}

Times summarize(const Samples& all) {
  const Samples samples = timed_like_the_last(all);
  const std::size_t count = samples.size();
  Times times{.gated = samples.front().gated, .samples = count};
  std::size_t first = 0;
  std::size_t last = count;
  if (const std::optional<std::size_t> fast =
          count_lower_mode(values_of(samples, &Sample::gpu_us))) {
    const double fast_share = static_cast<double>(*fast) / static_cast<double>(count);
    if (1 - fast_share >= least_slow_share) {
      first = *fast;
      times.other_mode = {summarize_ranks(samples, &Sample::gpu_us, 0, first).median,
                          100 * fast_share};
    } else {
      last = *fast;
      times.other_mode = {summarize_ranks(samples, &Sample::gpu_us, last, count).median,
                          100 * (1 - fast_share)};
    }
  }
  // A sample's free run may be of the other mode, so each clock's readings are ranked on their own.
  times.gpu_us = summarize_ranks(samples, &Sample::gpu_us, first, last);
  times.wall_us = summarize_ranks(samples, &Sample::wall_us, first, last).median;
  times.submit_us = summarize_ranks(samples, &Sample::submit_us, 0, count).median;
  return times;
}

Samples in_reported_mode(const Samples& samples, const Times& times) {
  if (!times.other_mode) return samples;
  Samples chosen;
  std::ranges::copy_if(samples, std::back_inserter(chosen), [&](const Sample& sample) {
    return std::abs(sample.gpu_us - times.gpu_us.median) <=
           std::abs(sample.gpu_us - times.other_mode->gpu_us);
  });
  return chosen.empty() ? samples : chosen;
}

void allow_for_reruns(Times& times, std::size_t stream_launches) {
  constexpr double most_share = 0.1;
  constexpr double us_each = 0.15;
  const double unseen_us =
      (us_each * static_cast<double>(stream_launches)) + (times.gated ? 0 : times.submit_us);
  Summary& gpu_us = times.gpu_us;
  gpu_us.noise = std::max(gpu_us.noise, std::min(unseen_us, most_share * gpu_us.median));
}

bool is_slowed_by_gate(const Times& times) {
  return times.gated && times.gpu_us.median > gate_slowdown * times.wall_us;
}

}  // namespace fatkernel
