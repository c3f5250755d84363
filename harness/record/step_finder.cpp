#include "harness/record/step_finder.hpp"

#include <algorithm>

namespace fatkernel::record {

std::optional<StepFinder::Loop> StepFinder::add(std::uint64_t signature, bool is_launch) {
  constexpr std::size_t fewest_calls = 12;
  const std::size_t number = calls_.size();
  calls_.push_back(signature);
  if (is_launch) last_launch_ = number;
  for (std::optional<Loop>* loop : {&best_, &chosen_}) {
    if (*loop && calls_[number - (*loop)->period] != signature) loop->reset();
  }
  if (chosen_) chosen_calls_ = number + 1 - chosen_->start;
  if (number >= next_search_) {
    search();
    next_search_ = number + 1 + (number / 32);  // So that all searches together take linear time.
  }
  if (!best_) return std::nullopt;
  const auto [start, period] = *best_;
  const std::size_t covered = number - start;
  const bool has_launch = last_launch_ && *last_launch_ + period > number;
  if (covered % period != 0 || covered < std::max(2 * period, fewest_calls) ||
      3 * covered < number || 2 * covered <= 3 * chosen_calls_ || !has_launch) {
    return std::nullopt;
  }
  chosen_calls_ = covered + 1;
  return chosen_ = best_;
}

/// The Z algorithm, backwards: `matches[p]` of the last calls equal those p before them.
void StepFinder::search() {
  const std::size_t count = calls_.size();
  const auto back = [&](std::size_t i) { return calls_[count - 1 - i]; };
  std::vector<std::size_t> matches(count);
  std::size_t most_covered = 0;
  for (std::size_t period = 1, left = 0, right = 0; period < count; ++period) {
    std::size_t& match = matches[period];
    if (period < right) match = std::min(right - period, matches[period - left]);
    while (period + match < count && back(match) == back(period + match)) ++match;
    if (period + match > right) {
      left = period;
      right = period + match;
    }
    // Half a repeat is enough to be ready when the third one starts.
    if (2 * match < period || period + match <= most_covered) continue;
    most_covered = period + match;
    best_ = {count - most_covered, period};
  }
}

}  // namespace fatkernel::record
