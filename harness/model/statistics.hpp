#pragma once

#include <cstddef>
#include <optional>
#include <vector>

namespace fatkernel {

struct Summary {
  double median = 0;
  double p05 = 0;
  double p95 = 0;
  /// Half the width of the median's 95% confidence interval. It comes from the samples' ranks, so
  /// it assumes no distribution and outliers do not widen it.
  double noise = 0;
};

/// The value that `share` of the samples lie below, interpolated linearly. Requires at least one.
double quantile(std::vector<double> samples, double share);

/// Requires at least one sample.
Summary summarize(std::vector<double> samples);

/// For samples in groups that each have a level of their own, such as a plan's set-ups. A median of
/// them all would jump from one level to another. So `median` is the mean of the groups' means,
/// with each sample held between the 10th and 90th percentiles, and `noise` is how well the groups
/// agree. One group gives what `summarize` does. Requires at least one group, and a sample in each.
Summary summarize_groups(const std::vector<std::vector<double>>& groups);

/// If the times fall in two modes, how many are in the lower. Each mode must have a tenth of the
/// times and at least three, and the gap between them must be wider than either is, than 15% and
/// than 1 us.
std::optional<std::size_t> count_lower_mode(std::vector<double> times_us);

/// Whether two GPU times, in microseconds, are too close to call: they differ by no more than their
/// noises together, or 0.5 us (what events promise to resolve), or 1% (what a rerun moves them by).
bool is_tie(const Summary& a_us, const Summary& b_us);

}  // namespace fatkernel
