#pragma once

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

/// Whether two GPU times, in microseconds, are too close to call: they differ by no more than their
/// noises together, or 0.5 us (what events promise to resolve), or 1% (what a rerun moves them by).
bool is_tie(const Summary& a_us, const Summary& b_us);

}  // namespace fatkernel
