#include "harness/plan/grouping.hpp"

#include <algorithm>
#include <functional>
#include <numeric>

#include <fmt/core.h>

namespace fatkernel {
namespace {

bool may_share(const Survey& survey, const std::vector<KindId>& kinds, const GroupingRule& rule) {
  if (!refusal(survey, kinds, rule.form).empty()) return false;
  const auto fused = static_cast<double>(survey.fused_footprint(kinds, rule.form).occupancy);
  return kinds.size() == 1 || std::ranges::all_of(kinds, [&](KindId id) {
           return fused >=
                  rule.kept_occupancy * static_cast<double>(survey.kinds()[id].alone.occupancy);
         });
}

}  // namespace

std::string refusal(const Survey& survey, const std::vector<KindId>& kinds, Form form) {
  const FusionQuote& quote = survey.quote(kinds);
  if (!quote.refusal.empty()) return quote.refusal;
  const Footprint fused = survey.fused_footprint(kinds, form);
  if (fused.occupancy == 0) {
    return fmt::format(
        "a fused block of {} threads, {} registers each and {} bytes shared is too large",
        fused.threads, fused.registers, fused.shared_bytes);
  }
  if (form == Form::grid) return "";
  for (const KindId id : kinds) {
    const Kind& kind = survey.kinds()[id];
    if (!kind.traits.no_early_start.empty()) {
      return fmt::format("{} cannot wait inside a launch: {}", kind.kernel,
                         kind.traits.no_early_start);
    }
    if (form == Form::tickets) continue;
    if (!kind.traits.no_loop.empty()) {
      return fmt::format("{} cannot stay resident: {}", kind.kernel, kind.traits.no_loop);
    }
    if (kind.alone.threads != fused.threads) return "resident blocks must all be of one size";
  }
  return "";
}

Grouping group_tasks(const Survey& survey, const GroupingRule& rule) {
  const auto left_out = [&](TaskId task) {
    return !survey[task].is_kernel() || (rule.large_alone && survey.fills_gpu(task)) ||
           (rule.admits && !rule.admits(task));
  };
  std::vector<bool> wanted(survey.kinds().size());
  for (TaskId task = 0; task < survey.size(); ++task) {
    if (!left_out(task)) wanted[survey[task].kind] = true;
  }
  std::vector<KindId> lightest_first(survey.kinds().size());
  std::iota(lightest_first.begin(), lightest_first.end(), 0);
  std::ranges::stable_sort(lightest_first, std::greater(),
                           [&](KindId id) { return survey.kinds()[id].alone.occupancy; });

  std::vector<std::vector<KindId>> groups;
  std::vector<std::size_t> group_of_kind(survey.kinds().size(), ungrouped);
  for (const KindId kind : lightest_first) {
    if (!wanted[kind] || !may_share(survey, {kind}, rule)) continue;
    const auto with_kind = [&](std::vector<KindId> kinds) {
      survey.add_kind(kinds, kind);
      return kinds;
    };
    // The latest group is the most alike. Looking no further back keeps this linear.
    std::size_t group = groups.size();
    for (std::size_t back = 1; back <= std::min<std::size_t>(groups.size(), 8); ++back) {
      if (!may_share(survey, with_kind(groups[groups.size() - back]), rule)) continue;
      group -= back;
      break;
    }
    if (group == groups.size()) groups.emplace_back();
    groups[group] = with_kind(groups[group]);
    group_of_kind[kind] = group;
  }

  Grouping grouping(survey.size(), ungrouped);
  for (TaskId task = 0; task < survey.size(); ++task) {
    if (!left_out(task)) grouping[task] = group_of_kind[survey[task].kind];
  }
  return grouping;
}

Grouping group_by_kind(const Survey& survey) {
  Grouping grouping = group_tasks(survey, {});
  for (TaskId task = 0; task < survey.size(); ++task) {
    if (grouping[task] != ungrouped) grouping[task] = survey[task].kind;
  }
  return grouping;
}

Grouping split_into_strands(Grouping grouping, const Dependencies& dependencies,
                            std::size_t strands) {
  const std::vector<std::size_t> component_of = components(dependencies);
  for (TaskId task = 0; task < grouping.size(); ++task) {
    if (grouping[task] != ungrouped)
      grouping[task] = (grouping[task] * strands) + (component_of[task] % strands);
  }
  return grouping;
}

}  // namespace fatkernel
