#include "harness/model/statistics.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>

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

bool is_tie(const Summary& a_us, const Summary& b_us) {
  constexpr double event_resolution_us = 0.5;
  constexpr double rerun_share = 0.01;
  return std::abs(a_us.median - b_us.median) <=
         std::max({a_us.noise + b_us.noise, event_resolution_us,
                   rerun_share * std::min(a_us.median, b_us.median)});
}

}  // namespace fatkernel
