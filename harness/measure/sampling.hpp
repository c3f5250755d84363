// When to take a sample of what, and when to stop. It makes no CUDA call.
#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <vector>

#include "harness/model/result.hpp"

namespace fatkernel {

struct Sample {
  double gpu_us = 0;
  double wall_us = 0;
  double submit_us = 0;
  bool gated = true;
};
using Samples = std::vector<Sample>;

struct StoppingRule {
  /// Sampling stops once there are this many rounds and every median is known to within
  /// `noise_share` of itself or `noise_floor_us`, whichever is greater.
  std::size_t min_rounds = 31;
  double noise_share = 0.01;
  double noise_floor_us = 0.25;  // Two of these make the least difference that is not a tie.
  /// It stops regardless after this much wall time, though never before the fifth round.
  double max_seconds = 0.3;

  [[nodiscard]] bool done(std::span<const Samples> series, double elapsed_seconds) const;
};

/// Takes rounds of one sample from each source until the rule is met. Every round has a new order,
/// and all sources stop together, so drift in clocks or temperature favours none.
std::vector<Samples> sample_in_turns(std::span<const std::function<Sample()>> sources,
                                     const StoppingRule& rule);

Samples pool(std::span<const Samples> series);

/// Gated and ungated samples measure different things and are never pooled: a series that ends
/// ungated keeps its ungated samples alone. Requires at least one sample.
Times summarize(const Samples& samples);

}  // namespace fatkernel
