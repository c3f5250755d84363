#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <set>

#include <fmt/format.h>

#include "harness/report/changes.hpp"
#include "harness/report/text.hpp"
#include "harness/report/verdict.hpp"
#include "harness/support/text.hpp"

namespace fatkernel {
namespace {

struct Wording {
  const char* heading;
  const char* count;  // Follows a number.
};

// In the order of ChangeKind.
constexpr std::array<Wording, 10> wordings = {{
    {"Within the noise, but worth a look", "within the noise"},
    {"Timed in neither run", "timed in neither run"},
    {"Only in the new run", "added"},
    {"Wrong or skipped before, and now timed", "newly timed"},
    {"Faster", "faster"},
    {"Slower, but within the threshold", "slower within the threshold"},
    {"Only in the old run", "vanished"},
    {"Timed before, and now skipped", "newly skipped"},
    {"Slower past the threshold", "regressed"},
    {"Wrong output", "wrong"},
}};

using Group = std::vector<const Change*>;

std::string time_cell(const std::optional<Row>& row, bool by_wall_time) {
  if (!row) return "";
  return row->times ? fmt::format("{:.2f}", time_of(*row, by_wall_time).median)
                    : name_of(row->status);
}

/// What there is to say besides the time.
std::string details(const Change& change, const ChangeRules& rules) {
  if (!change.row().times) return change.row().note;
  if (!change.before || !change.before->times) return "";
  const Row& before = *change.before;
  const Row& after = change.row();
  std::vector<std::string> parts;
  if (change.kind == ChangeKind::tie && change.slower_pct > rules.threshold_pct) {
    parts.emplace_back("past the threshold, but too close to call: within the noise or 0.5 us");
  }
  if (!change.excuse.empty()) parts.push_back("past the threshold, but " + change.excuse);
  if (change.by_wall_time && !rules.by_wall_time) parts.emplace_back("these are wall times");
  const auto check = [&](const char* column, const std::string& was, const std::string& is) {
    if (was == is || was.empty() || is.empty()) return;
    parts.push_back(fmt::format("{}: {} -> {}", column, was, is));
  };
  const auto timing = [](const Row& row) { return row.times->gated ? "gated" : "ungated"; };
  const auto count = [](std::optional<std::size_t> n) { return n ? std::to_string(*n) : ""; };
  check("device", before.device, after.device);
  check("timing", timing(before), timing(after));
  check("tasks", count(before.tasks), count(after.tasks));
  check("launches", count(before.launches), count(after.launches));
  check("plan", before.plan, after.plan);
  check("limit", before.limit, after.limit);
  return fmt::format("{}", fmt::join(parts, "; "));
}

std::string table_of_times(Group group, const ChangeRules& rules) {
  std::ranges::stable_sort(group, std::greater(), [](const Change* change) {
    return std::abs(change->slower_pct.value_or(0));
  });
  std::vector<Line> lines = {{"  table", "mix", "strategy", "old_us", "new_us", "change", ""}};
  for (const Change* change : group) {
    lines.push_back({"  " + change->table, heat_name({change->row()}), change->row().strategy,
                     time_cell(change->before, change->by_wall_time),
                     time_cell(change->after, change->by_wall_time),
                     change->slower_pct ? fmt::format("{:+.1f}%", *change->slower_pct) : "",
                     details(*change, rules)});
  }
  return align(lines, 3);
}

/// A line for each mix, or for a whole table that only one run has.
std::string list_of_rows(const Group& group, const std::vector<Change>& all) {
  std::map<std::string, std::map<std::string, Line>> strategies;  // By table and mix.
  for (const Change* change : group) {
    strategies[change->table][heat_name({change->row()})].push_back(change->row().strategy);
  }
  std::set<std::string> shared_tables;
  for (const Change& change : all) {
    if (change.before && change.after) shared_tables.insert(change.table);
  }
  std::vector<Line> lines;
  for (const auto& [table, mixes] : strategies) {
    if (!shared_tables.contains(table)) {
      const auto rows = std::ranges::count(group, table, &Change::table);
      lines.push_back({"  " + table, counted(rows, "row"), ""});
      continue;
    }
    for (const auto& [mix, names] : mixes) {
      lines.push_back({"  " + table, mix, fmt::format("{}", fmt::join(names, ", "))});
    }
  }
  return align(lines, 2);
}

const char* result_of(ExitCode code) {
  if (code == ExitCode::success) return "Passed";
  return code == ExitCode::wrong_result ? "Failed" : "Nothing was compared";
}

}  // namespace

std::string format_changes(const std::vector<Change>& changes, const ChangeRules& rules) {
  std::map<ChangeKind, Group> groups;
  for (const Change& change : changes) groups[change.kind].push_back(&change);
  std::string text;
  std::vector<std::string> counts;
  for (auto& [kind, group] : groups) {
    const Wording& wording = wordings.at(static_cast<std::size_t>(kind));
    counts.insert(counts.begin(), fmt::format("{} {}", group.size(), wording.count));
    if (kind == ChangeKind::tie) {
      std::erase_if(group, [&](const Change* change) { return details(*change, rules).empty(); });
    }
    if (group.empty()) continue;
    const bool is_unpaired = kind == ChangeKind::added || kind == ChangeKind::vanished;
    text += fmt::format("{}:\n{}\n", wording.heading,
                        is_unpaired ? list_of_rows(group, changes) : table_of_times(group, rules));
  }
  return text + fmt::format("{}: {} ({} time, threshold {}%{}).\n",
                            result_of(exit_code_of(changes, rules)), fmt::join(counts, ", "),
                            rules.by_wall_time ? "wall" : "GPU", rules.threshold_pct,
                            rules.strict ? ", strict" : "");
}

}  // namespace fatkernel
