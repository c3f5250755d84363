#include "harness/plan/grouping.hpp"

#include <algorithm>
#include <functional>
#include <numeric>

#include <fmt/core.h>

namespace fatkernel {
namespace {

bool may_share(const TaskAnalysis& analysis, const std::vector<KindId>& kinds,
               const GroupingRule& rule) {
  if (!refusal(analysis, kinds, rule.form).empty()) return false;
  const auto fused = static_cast<double>(analysis.fused_resources(kinds, rule.form).occupancy);
  return kinds.size() == 1 || std::ranges::all_of(kinds, [&](KindId id) {
           return fused >=
                  rule.kept_occupancy * static_cast<double>(analysis.kinds()[id].alone.occupancy);
         });
}

}  // namespace

std::string refusal(const TaskAnalysis& analysis, const std::vector<KindId>& kinds, Form form) {
  const FusionCost& fusion_cost = analysis.fusion_cost(kinds);
  if (!fusion_cost.refusal.empty()) return fusion_cost.refusal;
  const BlockResources fused = analysis.fused_resources(kinds, form);
  if (fused.occupancy == 0) {
    return fmt::format(
        "a fused block of {} threads, {} registers each and {} bytes shared is too large",
        fused.threads, fused.registers, fused.shared_bytes);
  }
  if (form == Form::grid) return "";
  for (const KindId id : kinds) {
    const Kind& kind = analysis.kinds()[id];
    if (!kind.traits.no_early_start.empty()) {
      return fmt::format("{} cannot wait inside a launch: {}", kind.kernel,
                         kind.traits.no_early_start);
    }
    if (form == Form::tickets) continue;
    if (form == Form::chains) {
      if (kind.traits.no_loop.empty() && !kind.splits_warp()) continue;
      return fmt::format("{} cannot be in a block chain: {}", kind.kernel,
                         kind.splits_warp() ? "its threads cooperate, and are no multiple of 32"
                                            : kind.traits.no_loop);
    }
    if (!kind.traits.no_loop.empty()) {
      return fmt::format("{} cannot be in a persistent kernel: {}", kind.kernel,
                         kind.traits.no_loop);
    }
    if (kind.alone.threads != fused.threads)
      return "a persistent kernel's blocks must all be of one size";
  }
  return "";
}

Grouping group_tasks(const TaskAnalysis& analysis, const GroupingRule& rule) {
  const auto left_out = [&](TaskId task) {
    return !analysis[task].is_kernel() || (rule.large_alone && analysis.fills_gpu(task)) ||
           (rule.admits && !rule.admits(task));
  };
  std::vector<bool> wanted(analysis.kinds().size());
  for (TaskId task = 0; task < analysis.size(); ++task) {
    if (!left_out(task)) wanted[analysis[task].kind] = true;
  }
  std::vector<KindId> lightest_first(analysis.kinds().size());
  std::iota(lightest_first.begin(), lightest_first.end(), 0);
  std::ranges::stable_sort(lightest_first, std::greater(),
                           [&](KindId id) { return analysis.kinds()[id].alone.occupancy; });

  std::vector<std::vector<KindId>> groups;
  std::vector<std::size_t> group_of_kind(analysis.kinds().size(), ungrouped);
  for (const KindId kind : lightest_first) {
    if (!wanted[kind] || !may_share(analysis, {kind}, rule)) continue;
    const auto with_kind = [&](std::vector<KindId> kinds) {
      analysis.add_kind(kinds, kind);
      return kinds;
    };
    // The latest group is the most alike. Looking no further back keeps this linear.
    std::size_t group = groups.size();
    for (std::size_t back = 1; back <= std::min<std::size_t>(groups.size(), 8); ++back) {
      if (!may_share(analysis, with_kind(groups[groups.size() - back]), rule)) continue;
      group -= back;
      break;
    }
    if (group == groups.size()) groups.emplace_back();
    groups[group] = with_kind(groups[group]);
    group_of_kind[kind] = group;
  }

  Grouping grouping(analysis.size(), ungrouped);
  for (TaskId task = 0; task < analysis.size(); ++task) {
    if (!left_out(task)) grouping[task] = group_of_kind[analysis[task].kind];
  }
  return grouping;
}

Grouping group_by_kind(const TaskAnalysis& analysis) {
  Grouping grouping = group_tasks(analysis, {});
  for (TaskId task = 0; task < analysis.size(); ++task) {
    if (grouping[task] != ungrouped) grouping[task] = analysis[task].kind;
  }
  return grouping;
}

Grouping split_by_components(Grouping grouping, const Dependencies& dependencies,
                             std::size_t parts) {
  const std::vector<std::size_t> component_of = components(dependencies);
  for (TaskId task = 0; task < grouping.size(); ++task) {
    if (grouping[task] != ungrouped)
      grouping[task] = (grouping[task] * parts) + (component_of[task] % parts);
  }
  return grouping;
}

}  // namespace fatkernel
