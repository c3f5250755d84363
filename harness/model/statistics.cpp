#include "harness/model/statistics.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>
#include <stdexcept>

#include "harness/support/arithmetic.hpp"

namespace fatkernel {

namespace {

double quantile_of_sorted(const std::vector<double>& samples, double share) {
  if (samples.empty()) throw std::logic_error("there are no samples to summarise");
  const double rank = std::clamp(share, 0.0, 1.0) * static_cast<double>(samples.size() - 1);
  return std::lerp(samples[static_cast<std::size_t>(std::floor(rank))],
                   samples[static_cast<std::size_t>(std::ceil(rank))], rank - std::floor(rank));
}

}  // namespace

double quantile(std::vector<double> samples, double share) {
  std::ranges::sort(samples);
  return quantile_of_sorted(samples, share);
}

Summary summarize(std::vector<double> samples) {
  std::ranges::sort(samples);
  const auto quantile = [&](double share) { return quantile_of_sorted(samples, share); };
  // The share of samples below the true median has a standard deviation of 0.5 / sqrt(n).
  const double reach = 1.96 * 0.5 / std::sqrt(static_cast<double>(samples.size()));
  return {.median = quantile(0.5),
          .p05 = quantile(0.05),
          .p95 = quantile(0.95),
          .noise = (quantile(0.5 + reach) - quantile(0.5 - reach)) / 2};
}

Summary summarize_groups(const std::vector<std::vector<double>>& groups) {
  std::vector<double> all;
  for (const std::vector<double>& group : groups) all.insert(all.end(), group.begin(), group.end());
  Summary summary = summarize(all);
  if (groups.size() == 1) return summary;

  const double least = quantile(all, 0.1);
  const double most = quantile(all, 0.9);
  std::vector<double> means;
  for (const std::vector<double>& group : groups) {
    double sum = 0;
    for (const double sample : group) sum += std::clamp(sample, least, most);
    means.push_back(sum / static_cast<double>(group.size()));
  }
  const auto count = static_cast<double>(means.size());
  summary.median = std::reduce(means.begin(), means.end()) / count;
  double squares = 0;
  for (const double mean : means) squares += std::pow(mean - summary.median, 2);
  const double students_t =
      count == 2 ? 12.7 : 1.96 + (2.4 / (count - 1)) + (3 / std::pow(count - 1, 2));  // Nearly.
  summary.noise = students_t * std::sqrt(squares / (count * (count - 1)));
  return summary;
}

std::optional<std::size_t> count_lower_mode(std::vector<double> times_us) {
  std::ranges::sort(times_us);
  const std::size_t fewest = std::max<std::size_t>(3, divide_up(times_us.size(), 10));
  const auto gap_us = [&](std::size_t at) { return times_us[at] - times_us[at - 1]; };
  std::optional<std::size_t> widest;
  for (std::size_t at = fewest; at + fewest <= times_us.size(); ++at) {
    if (!widest || gap_us(at) > gap_us(*widest)) widest = at;
  }
  if (!widest) return std::nullopt;
  const auto width_us = [&](std::span<const double> mode) {
    const std::vector sorted(mode.begin(), mode.end());
    return quantile_of_sorted(sorted, 0.75) - quantile_of_sorted(sorted, 0.25);
  };
  const std::span all(times_us);
  const double least_us = std::max({width_us(all.first(*widest)), width_us(all.subspan(*widest)),
                                    0.15 * times_us[*widest - 1], 1.0});
  return gap_us(*widest) > least_us ? widest : std::nullopt;
}

bool is_tie(const Summary& a_us, const Summary& b_us) {
  constexpr double event_resolution_us = 0.5;
  constexpr double rerun_share = 0.01;
  return std::abs(a_us.median - b_us.median) <=
         std::max({a_us.noise + b_us.noise, event_resolution_us,
                   rerun_share * std::min(a_us.median, b_us.median)});
}

}  // namespace fatkernel
