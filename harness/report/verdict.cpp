#include "harness/report/verdict.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <tuple>

#include <fmt/format.h>

#include "harness/report/text.hpp"

namespace fatkernel {
namespace {

struct Finisher {
  std::string strategy;
  Times times;
};

std::vector<Finisher> fastest_first(const Heat& heat) {
  std::vector<Finisher> finishers;
  for (const Row& row : heat) {
    if (row.times) finishers.push_back({row.strategy, *row.times});
  }
  std::ranges::stable_sort(finishers, {}, [](const Finisher& f) { return f.times.gpu_us.median; });
  return finishers;
}

std::string ranking(const Heat& heat) {
  const std::vector<Finisher> finishers = fastest_first(heat);
  const std::vector<std::string> best = winners(heat);
  const double best_us = finishers.front().times.gpu_us.median;
  const char* verb = best.size() == 1 ? "wins at" : "tie at";
  std::string text = fmt::format("{} {} {} us", listed(best),
                                 finishers.size() == 1 ? "takes" : verb, three_digits(best_us));
  bool first = true;
  for (const Finisher& other : finishers) {
    if (std::ranges::find(best, other.strategy) != best.end()) continue;
    const std::string ratio = three_digits(other.times.gpu_us.median / best_us);
    text += first ? fmt::format("; {} takes {}x as long", other.strategy, ratio)
                  : fmt::format(", {} {}x", other.strategy, ratio);
    first = false;
  }
  return text;
}

/// Names the strategy with the least wall time, if none of the winners comes within 5% of it.
void add_wall_time(const Heat& heat, std::vector<std::string>& parts) {
  const std::vector<Finisher> finishers = fastest_first(heat);
  if (finishers.empty()) return;
  const Finisher best =
      std::ranges::min(finishers, {}, [](const Finisher& f) { return f.times.wall_us; });
  for (const Finisher& finisher : finishers) {
    const bool wins = is_tie(finishers.front().times.gpu_us, finisher.times.gpu_us);
    if (wins && finisher.times.wall_us <= 1.05 * best.times.wall_us) return;
  }
  parts.push_back(fmt::format("in wall time {} is fastest, at {} us", best.strategy,
                              three_digits(best.times.wall_us)));
}

void add_modes(const Finisher& finisher, std::vector<std::string>& parts) {
  const auto& [strategy, times] = finisher;
  const std::string us = three_digits(times.gpu_us.median);
  if (const std::optional<OtherMode>& other = times.other_mode) {
    parts.push_back(fmt::format("{} takes {} us in {:.0f}% of its runs and {} us in the others",
                                strategy, us, 100 - other->share_pct, three_digits(other->gpu_us)));
  }
  if (times.gated_us) {
    parts.push_back(
        fmt::format("{} takes {} us when launched on an idle GPU and {} us when queued ahead",
                    strategy, us, three_digits(*times.gated_us)));
  }
}

}  // namespace

std::vector<Heat> heats(std::span<const Row> rows) {
  std::vector<Heat> result;
  std::map<std::tuple<std::string, std::string, Cache>, std::size_t> places;
  for (const Row& row : rows) {
    const auto [place, is_new] =
        places.try_emplace({row.mix, row.params, row.cache}, result.size());
    if (is_new) result.emplace_back();
    result[place->second].push_back(row);
  }
  return result;
}

std::string heat_name(const Heat& heat) {
  const Row& row = heat.front();
  return fmt::format("{}{}{}{}", row.mix, row.params.empty() ? "" : " ", row.params,
                     row.cache == Cache::cold ? " (cold)" : "");
}

std::vector<std::string> winners(const Heat& heat) {
  const std::vector<Finisher> finishers = fastest_first(heat);
  std::vector<std::string> names;
  for (const Finisher& finisher : finishers) {
    if (is_tie(finishers.front().times.gpu_us, finisher.times.gpu_us)) {
      names.push_back(finisher.strategy);
    }
  }
  return names;
}

std::string verdict(const Heat& heat) {
  std::vector<std::string> parts;
  if (!winners(heat).empty()) parts.push_back(ranking(heat));
  add_wall_time(heat, parts);
  const auto bounded =
      std::ranges::find_if(heat, [](const Row& row) { return row.floor_us.has_value(); });
  if (bounded != heat.end()) {
    parts.push_back(fmt::format("modelled floor {} us", three_digits(*bounded->floor_us)));
  }
  const auto mention = [&](const char* what, auto applies) {
    std::vector<std::string> names;
    for (const Row& row : heat) {
      if (applies(row)) names.push_back(row.strategy);
    }
    if (!names.empty()) parts.push_back(fmt::format("{}: {}", what, listed(names)));
  };
  mention("timed without the gate",
          [](const Row& row) { return row.times && row.times->blocks_host(); });
  for (const Finisher& finisher : fastest_first(heat)) add_modes(finisher, parts);
  // A mix with copies keeps its gated time even then.
  mention("faster in wall time than behind the gate", [](const Row& row) {
    return row.times && row.times->gpu_us.median > 1.1 * row.times->wall_us;
  });
  mention("WRONG OUTPUT", [](const Row& row) { return row.status == Status::wrong; });
  mention("skipped", [](const Row& row) { return row.status == Status::skipped; });
  return fmt::format("{}: {}", heat_name(heat), fmt::join(parts, "; "));
}

std::vector<std::string> describe_findings(const Heat& heat) {
  struct Group {
    const Finding* finding;
    std::vector<std::string> strategies;
  };
  std::vector<Group> groups;
  for (const Finisher& finisher : fastest_first(heat)) {
    std::span findings(std::ranges::find(heat, finisher.strategy, &Row::strategy)->findings);
    if (!groups.empty() && !findings.empty()) findings = findings.first(1);
    for (const Finding& finding : findings) {
      auto group = std::ranges::find_if(groups, [&](const Group& known) {
        return known.finding->title == finding.title && known.finding->remedy == finding.remedy &&
               known.finding->basis == finding.basis;
      });
      if (group == groups.end()) group = groups.insert(group, {&finding, {}});
      group->strategies.push_back(finisher.strategy);
    }
  }
  std::vector<std::string> lines;
  for (const auto& [finding, strategies] : groups) {
    const std::string basis =
        finding->cause == "unclear" ? "" : fmt::format(" ({})", name_of(finding->basis));
    lines.push_back(fmt::format("{}{}: {}", finding->title, basis, listed(strategies)));
    lines.push_back(fmt::format("  {}{}", strategies.size() > 1 ? strategies.front() + ": " : "",
                                finding->evidence));
    if (!finding->remedy.empty()) lines.push_back("  Remedy: " + finding->remedy);
  }
  return lines;
}

}  // namespace fatkernel
