#include "harness/measure/tuner.hpp"

#include <algorithm>
#include <numeric>
#include <random>
#include <utility>

#include "harness/support/stopwatch.hpp"

namespace fatkernel {
namespace {

constexpr std::size_t fewest_rounds = 5;
constexpr std::size_t enough_rounds = 11;
constexpr std::size_t most_rounds = 41;

using Series = std::vector<double>;

double time_us(const Sample& sample, Objective objective) {
  return objective == Objective::gpu ? sample.gpu_us : sample.wall_us;
}

double score_us(const Series& times) { return quantile(times, 0.7); }

/// Noise only ever adds time, so in the first rounds a candidate is judged by its best sample, and
/// never by one alone.
bool is_behind(const Series& own, const Series& leader) {
  if (own.size() == 1) return false;
  if (own.size() < fewest_rounds)
    return std::ranges::min(own) > (1.1 * std::ranges::max(leader)) + 1;
  return quantile(own, 0.25) > (1.01 * quantile(leader, 0.9)) + 0.1;
}

bool is_known(const Series& times) {
  const Summary summary = summarize(times);
  return times.size() >= enough_rounds && summary.noise <= std::max(0.005 * summary.median, 0.1);
}

}  // namespace

Race race(std::span<const std::function<Sample()>> candidates, Objective objective,
          double max_seconds) {
  Race result{0, std::vector<Series>(candidates.size())};
  std::vector<Series>& times = result.times_us;
  std::vector<std::size_t> running(candidates.size());
  std::iota(running.begin(), running.end(), 0);
  std::mt19937 random(candidates.size());
  const Stopwatch stopwatch;
  for (std::size_t round = 1; running.size() > 1 && round <= most_rounds; ++round) {
    std::ranges::shuffle(running, random);
    for (const std::size_t i : running) {
      times[i].push_back(time_us(candidates[i](), objective));
    }
    std::ranges::sort(running);  // A tie goes to the earlier candidate.
    result.winner =
        std::ranges::min(running, {}, [&](std::size_t i) { return score_us(times[i]); });
    std::erase_if(running,
                  [&](std::size_t i) { return is_behind(times[i], times[result.winner]); });
    if (round >= fewest_rounds && stopwatch.seconds() >= max_seconds) break;
    if (std::ranges::all_of(running, [&](std::size_t i) { return is_known(times[i]); })) break;
  }
  return result;
}

std::vector<std::size_t> closest_candidates(const Race& race) {
  const auto score_of = [&](std::size_t i) { return score_us(race.times_us[i]); };
  std::vector<std::size_t> closest;
  for (std::size_t i = 0; i < race.times_us.size(); ++i) {
    if (!race.times_us[i].empty() && score_of(i) <= 1.1 * score_of(race.winner))
      closest.push_back(i);
  }
  std::ranges::stable_sort(closest, {}, score_of);
  closest.resize(std::min<std::size_t>(closest.size(), 3));
  return closest;
}

double score_us(const Samples& samples, Objective objective) {
  Series times;
  for (const Sample& sample : samples) times.push_back(time_us(sample, objective));
  return score_us(times);
}

Entrant local_search(Entrant best, std::span<const Mutation> mutations,
                     const std::function<std::function<Sample()>(const Plan&)>& start,
                     Objective objective, double max_seconds) {
  const Stopwatch stopwatch;
  const auto beats_best = [&](Entrant& rival) {
    Series own;
    Series old;
    while (own.size() < most_rounds) {
      if (stopwatch.seconds() >= max_seconds) return false;
      own.push_back(time_us(rival.sample(), objective));
      old.push_back(time_us(best.sample(), objective));
      if (own.size() % 3 == 0 && quantile(own, 0.5) > 0.998 * quantile(old, 0.5)) return false;
    }
    rival.speedup = best.speedup * quantile(old, 0.5) / quantile(own, 0.5);
    const double gain_us =
        std::min(score_us(old) - score_us(own), quantile(old, 0.5) - quantile(own, 0.5));
    return gain_us >
           std::max(0.004 * score_us(old), (summarize(old).noise + summarize(own).noise) / 2);
  };
  const std::size_t patience = 4 * mutations.size();
  std::mt19937 random(mutations.size());
  for (std::size_t turn = 0, failures = 0; failures < patience && stopwatch.seconds() < max_seconds;
       ++turn, ++failures) {
    Entrant rival{best.plan, {}};
    mutations[turn % mutations.size()](rival.plan);
    // Some mutations help only together, so after the first pass half of them get a partner.
    if (turn >= mutations.size() && random() % 2 == 0)
      mutations[random() % mutations.size()](rival.plan);
    if (rival.plan.runs_like(best.plan)) continue;
    rival.sample = start(rival.plan);
    if (!beats_best(rival)) continue;
    best = std::move(rival);
    failures = 0;
  }
  return best;
}

}  // namespace fatkernel
