#include "bench/break_even.hpp"

#include <map>
#include <string>
#include <vector>

#include <fmt/core.h>

#include "harness/plan/strategy.hpp"

namespace fatkernel::bench {
namespace {

constexpr double least_speedup = 1.1;  // A busy host moves a copy's time by half as much.

struct Gain {
  Row* row;
  double gpu;
  double wall;
};

std::string where_it_pays(const std::vector<Gain>& gains, double Gain::* speedup) {
  std::span<const Gain> longest;
  std::size_t first = 0;
  for (std::size_t i = 0; i < gains.size(); ++i) {
    if (gains[i].*speedup < least_speedup) {
      first = i + 1;
    } else if (i + 1 - first >= longest.size()) {
      longest = std::span(gains).subspan(first, i + 1 - first);
    }
  }
  if (longest.empty()) return "nowhere";
  if (longest.size() == 1) return "at " + longest.front().row->params;
  return fmt::format("from {} to {}", longest.front().row->params, longest.back().row->params);
}

}  // namespace

void note_break_even(std::span<Row> rows) {
  std::map<std::string, Times> serial;
  for (const Row& row : rows) {
    if (row.strategy == baseline_strategy && row.times) serial[row.params] = *row.times;
  }
  std::map<std::string, std::vector<Gain>> by_variant;
  for (Row& row : rows) {
    if (row.strategy == baseline_strategy || !row.times || !serial.contains(row.params)) continue;
    const Times& baseline = serial[row.params];
    by_variant[row.strategy].push_back({&row, baseline.gpu_us.median / row.times->gpu_us.median,
                                        baseline.wall_us / row.times->wall_us});
  }
  for (const auto& [variant, gains] : by_variant) {
    gains.front().row->add_note(fmt::format("{} pays in GPU time {}, and in wall time {}", variant,
                                            where_it_pays(gains, &Gain::gpu),
                                            where_it_pays(gains, &Gain::wall)));
  }
}

}  // namespace fatkernel::bench
