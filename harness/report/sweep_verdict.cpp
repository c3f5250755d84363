#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "harness/report/text.hpp"
#include "harness/report/verdict.hpp"

namespace fatkernel {
namespace {

/// Neighbouring points, and the strategies that win or tie at all of them.
struct Stretch {
  std::vector<std::string> winners;
  std::string first;
  std::string last;
  bool has_tie = false;
};

struct Series {
  std::string name;
  std::vector<Stretch> stretches{};

  void add(const std::string& point, const std::vector<std::string>& best) {
    if (!stretches.empty()) {
      std::vector<std::string> still = stretches.back().winners;
      std::erase_if(still,
                    [&](const std::string& one) { return std::ranges::count(best, one) == 0; });
      if (!still.empty()) {
        stretches.back().winners = std::move(still);
        stretches.back().last = point;
        stretches.back().has_tie = stretches.back().has_tie || best.size() > 1;
        return;
      }
    }
    stretches.push_back({best, point, point, best.size() > 1});
  }
};

std::string stretch_text(const Stretch& stretch) {
  const std::string place = stretch.first == stretch.last
                                ? fmt::format("at {}", stretch.first)
                                : fmt::format("from {} to {}", stretch.first, stretch.last);
  const char* const leads = stretch.has_tie ? "wins or ties" : "wins";
  return fmt::format("{} {} {}", listed(stretch.winners),
                     stretch.winners.size() == 1 ? leads : "tie", place);
}

std::string stretch_text(const Series& series) {
  std::vector<std::string> parts;
  parts.reserve(series.stretches.size());
  for (const Stretch& stretch : series.stretches) parts.push_back(stretch_text(stretch));
  return fmt::format("{}: the winner {}: {}", series.name,
                     parts.size() == 1 ? "does not change" : "changes", fmt::join(parts, "; "));
}

}  // namespace

std::vector<std::string> sweep_verdicts(std::span<const Row> rows) {
  std::vector<Series> all;
  for (Heat& heat : heats(rows)) {
    const std::vector<std::string> best = winners(heat);
    if (best.empty()) continue;
    std::string& params = heat.front().params;
    const std::size_t space = params.rfind(' ');
    const std::string point = params.substr(space + 1);  // All of it if there is no space.
    params.erase(space == std::string::npos ? 0 : space);
    const std::string name = heat_name(heat);
    const auto known = std::ranges::find(all, name, &Series::name);
    (known == all.end() ? all.emplace_back(Series{name}) : *known).add(point, best);
  }
  std::vector<std::string> lines;
  lines.reserve(all.size());
  for (const Series& series : all) lines.push_back(printable(stretch_text(series)));
  return lines;
}

}  // namespace fatkernel
