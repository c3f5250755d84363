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
  std::size_t set_up = 0;     ///< Which of its plan's set-ups it is of.
  bool more_set_ups = false;  ///< Whether its source is still in a pass through all of them.
};
using Samples = std::vector<Sample>;
using SampleSource = std::function<Sample()>;

struct StoppingRule {
  /// A source is done once it has this many samples and its median is known to within
  /// `noise_share` of itself or `noise_floor_us`, whichever is greater.
  std::size_t min_rounds = 31;
  double noise_share = 0.01;
  double noise_floor_us = 0.1;
  /// It is done regardless after this much wall time, though never before its fifth sample, nor
  /// in the middle of a pass through its set-ups.
  double max_seconds = 0.6;

  [[nodiscard]] bool done(const Samples& all, double elapsed_seconds) const;
};

/// Takes rounds of one sample from each source that is not done. Every round has a new order, so
/// drift in clocks or temperature favours none.
std::vector<Samples> sample_in_turns(std::span<const SampleSource> sources,
                                     const StoppingRule& rule);

Samples pool(std::span<const Samples> series);

/// Gated and ungated samples measure different things and are never pooled: a series that ends
/// ungated keeps its ungated samples alone. If the GPU times fall in two modes, the figures are of
/// the slower, unless that is rare. The set-ups count alike. Requires at
/// least one sample.
Times summarize(const Samples& all);

/// The samples of the mode that `times` reports, or all of them if none is in that mode.
Samples in_reported_mode(const Samples& samples, const Times& times);

/// Raises the noise to what differs between processes and shows in no samples of one: the host's
/// pace, for an ungated time, and the cost of each of `stream_launches` on several streams.
void allow_for_reruns(Times& times, std::size_t stream_launches);

/// Whether the work takes longer behind the gate than a whole free run does. The gate then placed
/// its blocks in a way that launching it on an idle GPU does not.
bool is_slowed_by_gate(const Times& times);

}  // namespace fatkernel
