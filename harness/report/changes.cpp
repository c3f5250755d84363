#include "harness/report/changes.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include <fmt/format.h>

#include "harness/report/text.hpp"

namespace fatkernel {
namespace {

using Key = std::tuple<std::string, std::string, std::string, std::string, Cache>;

Key key_of(const std::string& table, const Row& row) {
  return {table, row.mix, row.params, row.strategy, row.cache};
}

// docs/regressions.md states these.
constexpr double host_bound_share = 0.9;
constexpr double host_noise_share = 0.05;
constexpr double most_host_excess = 1.2;

std::vector<Change> pair_rows(const Tables& before, const Tables& after) {
  std::vector<Change> changes;
  std::map<Key, std::size_t> positions;
  for (const auto& [tables, side] :
       {std::pair(&before, &Change::before), std::pair(&after, &Change::after)}) {
    for (const auto& [table, rows] : *tables) {
      for (const Row& row : rows) {
        const auto [position, is_new] = positions.try_emplace(key_of(table, row), changes.size());
        if (is_new) changes.push_back({table, {}, {}});
        changes[position->second].*side = row;
      }
    }
  }
  return changes;
}

/// A plan whose slow mode is about as frequent in both runs may report it in only the second.
double mode_ratio(const Times& before, const Times& after) {
  constexpr double chance_pct = 25;
  if (!before.other_mode || !after.other_mode || after.other_mode->gpu_us > after.gpu_us.median ||
      100 - after.other_mode->share_pct > before.other_mode->share_pct + chance_pct) {
    return 1;
  }
  return std::max(before.other_mode->gpu_us / before.gpu_us.median, 1.0);
}

/// How many times as long the host took to queue the same launches, where queueing them is what
/// takes the time.
std::optional<double> host_ratio(const Change& change) {
  if (!change.before || !change.after) return std::nullopt;
  const std::optional<Times>& before = change.before->times;
  const std::optional<Times>& after = change.after->times;
  if (!before || !after || change.before->launches != change.after->launches ||
      before->submit_us < host_bound_share * before->wall_us ||
      after->submit_us < host_bound_share * after->wall_us) {
    return std::nullopt;
  }
  return after->submit_us / before->submit_us;
}

/// The GPU fetches plain launches from the host's memory, so a slower host slows even gated runs on
/// several streams. Such rows, and ungated ones, are those with a large noise.
double host_allowance(const Change& change, double usual_ratio) {
  const std::optional<double> own_ratio = host_ratio(change);
  const Summary old_us = time_of(change.before.value_or(Row{}), false);
  const bool follows_host = change.by_wall_time || old_us.noise >= host_noise_share * old_us.median;
  if (!own_ratio || !follows_host) return 1;
  return std::max(1.0, std::clamp(*own_ratio, usual_ratio, most_host_excess * usual_ratio));
}

/// The local search has a time limit and takes the first gain that it meets, so another run may end
/// with less.
double search_allowance(const Row& before, const Row& after) {
  if (before.explanation == after.explanation) return 1;
  return std::max(
      before.search_speedup.value_or(1) / std::max(after.search_speedup.value_or(1), 1.0), 1.0);
}

void classify(Change& change, const ChangeRules& rules, double usual_host_ratio) {
  using enum ChangeKind;
  const std::optional<Row>& before = change.before;
  const std::optional<Row>& after = change.after;
  change.by_wall_time = rules.by_wall_time;
  if (!after) {
    change.kind = vanished;
  } else if (after->status == Status::wrong) {
    change.kind = wrong;
  } else if (!before) {
    change.kind = added;
  } else if (!before->times) {
    change.kind = after->times ? recovered : untimed;
  } else if (!after->times) {
    change.kind = skipped;
  } else {
    if (before->times->gated != after->times->gated) change.by_wall_time = true;
    const Summary old_us = time_of(*before, change.by_wall_time);
    const Summary new_us = time_of(*after, change.by_wall_time);
    const double pct = 100 * (new_us.median - old_us.median) / old_us.median;
    constexpr double rounding_pct = 1e-9;  // So that 20 to 21 is not past 5%.
    change.slower_pct = pct;
    if (is_tie(old_us, new_us)) return;
    change.kind = pct < 0 ? faster : slower;
    if (pct <= rules.threshold_pct + rounding_pct) return;
    const auto excuses = [&](double ratio, const char* why) {
      const bool holds =
          ratio > 1 &&
          (100 + pct <= (100 + rules.threshold_pct) * ratio ||
           is_tie({.median = ratio * old_us.median, .noise = ratio * old_us.noise}, new_us));
      if (holds) change.excuse = why;
      return holds;
    };
    const bool is_excused =
        excuses(mode_ratio(*before->times, *after->times), "it is the slower of two modes") ||
        excuses(host_allowance(change, usual_host_ratio), "the host was as much slower") ||
        excuses(search_allowance(*before, *after), "the local search found as much less");
    if (!is_excused) change.kind = regressed;
  }
}

/// A misspelt name must not quietly leave its rows unchecked.
template <class NameOf>
void require_known(const char* kind, const std::vector<std::string>& names,
                   const std::vector<Change>& changes, NameOf name_of) {
  std::set<std::string> known;
  for (const Change& change : changes) known.insert(name_of(change));
  for (const std::string& name : names) {
    if (known.contains(name)) continue;
    throw InputError(printable(fmt::format("neither run has the {} \"{}\"; they have {}", kind,
                                           name, fmt::join(known, ", "))));
  }
}

bool allows(const std::vector<std::string>& names, const std::string& name) {
  return names.empty() || std::ranges::count(names, name) > 0;
}

std::string describe(const DeviceSpec& gpu) {
  return fmt::format("{} (sm_{}, {} SMs, {:.2f} GHz, {:.2f} TB/s, {} MiB of L2)", gpu.name,
                     gpu.compute_capability, gpu.sm_count, gpu.clock_ghz, gpu.peak_tb_per_s,
                     gpu.l2_bytes >> 20);
}

}  // namespace

bool Change::is_lost() const { return before && before->times && !slower_pct; }

Summary time_of(const Row& row, bool by_wall_time) {
  const Times& times = row.times.value();
  if (!by_wall_time) return times.gpu_us;
  // No noise is stored for wall time, so it is taken to be the same share as the GPU time's.
  return {.median = times.wall_us,
          .noise = times.gpu_us.noise * times.wall_us / times.gpu_us.median};
}

std::vector<Change> find_changes(const Tables& before, const Tables& after,
                                 const ChangeRules& rules) {
  std::vector<Change> changes = pair_rows(before, after);
  require_known("table", rules.tables, changes, [](const Change& c) { return c.table; });
  require_known("mix", rules.mixes, changes, [](const Change& c) { return c.row().mix; });
  require_known("strategy", rules.strategies, changes,
                [](const Change& c) { return c.row().strategy; });
  const auto is_picked = [&](const Change& change) {
    return allows(rules.tables, change.table) && allows(rules.mixes, change.row().mix) &&
           allows(rules.strategies, change.row().strategy);
  };
  if (std::ranges::none_of(changes,
                           [&](const Change& c) { return is_picked(c) && c.before && c.after; })) {
    throw InputError(fmt::format(
        "the runs share no row{}; rows match by table, mix, params, strategy and cache, and a mix "
        "file's name is its mix's",
        std::ranges::all_of(changes, is_picked) ? "" : " of those picked"));
  }
  std::vector<double> host_ratios;
  for (const Change& change : changes) {
    // A host that blocks also waits for the kernels, so only gated rows show its own pace.
    const std::optional<double> ratio = host_ratio(change);
    if (ratio && change.row().times.value_or(Times{}).gated) host_ratios.push_back(*ratio);
  }
  const double usual_host_ratio = host_ratios.empty() ? 0 : quantile(host_ratios, 0.5);
  for (Change& change : changes) classify(change, rules, usual_host_ratio);
  std::erase_if(changes, [&](const Change& change) {
    return !is_picked(change) && change.kind != ChangeKind::wrong;
  });
  return changes;
}

ExitCode exit_code_of(const std::vector<Change>& changes, const ChangeRules& rules) {
  const auto fails = [&](const Change& change) {
    return change.kind == ChangeKind::regressed || change.kind == ChangeKind::wrong ||
           (change.is_lost() && (rules.strict || change.kind == ChangeKind::skipped));
  };
  if (std::ranges::any_of(changes, fails)) return ExitCode::wrong_result;
  const auto was_compared = [](const Change& change) { return change.slower_pct.has_value(); };
  return std::ranges::any_of(changes, was_compared) ? ExitCode::success : ExitCode::bad_input;
}

std::vector<std::string> context_differences(const RunContext& before, const RunContext& after) {
  std::vector<std::string> differences;
  const auto check = [&](const std::string& what, const std::string& was, const std::string& is) {
    if (was != is) differences.push_back(fmt::format("{} differs: {} -> {}", what, was, is));
  };
  check("the GPU", describe(before.gpu), describe(after.gpu));
  check("the driver's CUDA version", before.driver, after.driver);
  if (!before.driver_release.empty() && !after.driver_release.empty()) {
    check("the driver", before.driver_release, after.driver_release);
  }
  check("the toolkit", before.toolkit, after.toolkit);

  std::set<std::string> names;
  for (const RunContext* context : {&before, &after}) {
    for (const auto& [name, value] : context->settings) names.insert(name);
  }
  // These only say which rows there are. Any other, even one added later, is taken to matter.
  for (const char* name : {"cache", "file", "filter", "own_kernels", "strategy", "sweep"}) {
    names.erase(name);
  }
  for (const std::string& name : names) {
    const auto value = [&](const RunContext& context) {
      const auto found = context.settings.find(name);
      return found == context.settings.end() ? "not recorded" : '"' + found->second + '"';
    };
    check("the setting " + name, value(before), value(after));
  }
  return differences;
}

}  // namespace fatkernel
