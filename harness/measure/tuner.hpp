// Races candidate plans against each other, and searches near the winner. It makes no CUDA call.
#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <vector>

#include "harness/measure/sampling.hpp"
#include "harness/plan/auto.hpp"

namespace fatkernel {

struct Race {
  std::size_t winner = 0;
  /// Each candidate's times. They must not be reported as the winner's: whoever wins a noisy race
  /// looks better in it than it is.
  std::vector<std::vector<double>> times_us;
};

/// Samples the candidates in turns and drops each as soon as it is clearly behind. It stops when
/// one is left, when the rest are known well, or after `max_seconds` and five rounds. The winner is
/// best at its 70th percentile, so that a plan which is fast only every other time loses.
Race race(std::span<const std::function<Sample()>> candidates, Objective objective,
          double max_seconds);

/// The winner and the next two, if they came within a tenth of it.
std::vector<std::size_t> closest_candidates(const Race& race);

/// What a race goes by.
double score_us(const Samples& samples, Objective objective);

/// A plan, and a source of samples of it.
struct Entrant {
  Plan plan;
  std::function<Sample()> sample;
  double speedup = 1;  ///< Over the plan that the search began with, by the duels since.
};

/// Tries the mutations on the best plan so far, singly and then in pairs, and keeps those that win
/// a duel by more than the noise. It stops after four passes that find nothing, or after
/// `max_seconds`. `start` makes a plan's source.
Entrant local_search(Entrant best, std::span<const Mutation> mutations,
                     const std::function<std::function<Sample()>(const Plan&)>& start,
                     Objective objective, double max_seconds);

}  // namespace fatkernel
