#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "harness/plan/auto.hpp"

namespace fatkernel {
namespace {

using StepChange = std::function<void(Step&)>;

/// The kernel steps, sorted by their kinds, and by their blocks too if that makes few enough sorts.
std::vector<std::vector<StepId>> sorts_of_step(const TaskAnalysis& analysis, const Plan& plan) {
  constexpr std::size_t most_sorts = 12;
  std::vector<std::vector<StepId>> sorts;
  for (const bool by_blocks : {true, false}) {
    sorts.clear();
    std::map<std::pair<std::vector<KindId>, std::size_t>, std::size_t> places;
    for (StepId id = 0; id < plan.steps.size(); ++id) {
      const std::vector<TaskId>& tasks = plan.steps[id].tasks;
      if (!analysis[tasks.front()].is_kernel() || !analysis.may_confine(plan.steps[id])) continue;
      std::size_t blocks = 0;
      for (const TaskId task : tasks) blocks += by_blocks ? analysis[task].blocks : 0;
      const auto [place, is_new] =
          places.try_emplace({analysis.kinds_of(tasks), blocks}, sorts.size());
      if (is_new) sorts.emplace_back();
      sorts[place->second].push_back(id);
    }
    if (sorts.size() <= most_sorts) break;
  }
  sorts.resize(std::min(sorts.size(), most_sorts));
  return sorts;
}

std::vector<StepChange> step_changes(const TaskAnalysis& analysis) {
  const DeviceSpec& device = analysis.problem.device;
  std::vector<StepChange> changes;
  // Fewer blocks on an SM spreads a launch that starts early more evenly, and throttles one that
  // would saturate the memory.
  for (const std::size_t blocks_per_sm : {3, 4, 7, 2, 14}) {
    const std::size_t share = device.shared_bytes_per_sm / blocks_per_sm / 1024 * 1024;
    const std::size_t bytes = share - std::min(share, device.reserved_shared_bytes + 128);
    changes.emplace_back([bytes](Step& step) { step.min_shared_bytes = bytes; });
  }
  changes.emplace_back([&analysis](Step& step) {
    if (step.form != Form::grid) return;  // The order keeps the edges.
    const KindId last = analysis[step.tasks.back()].kind;
    std::ranges::stable_partition(step.tasks, [&](TaskId t) { return analysis[t].kind == last; });
  });
  for (const std::uint8_t pct : {28, 57, 100}) {
    changes.emplace_back([pct](Step& step) { step.carve_out_pct = pct; });
  }
  for (const double factor : {2.0, 0.5}) {
    if (!analysis.problem.costs.coarsens()) break;
    changes.emplace_back([factor](Step& step) {
      if (step.coarsening == 1) return;
      step.coarsening =
          static_cast<std::uint8_t>(std::min(std::ceil(factor * step.coarsening), 255.0));
    });
  }
  changes.emplace_back([](Step& step) { step.urgent = !step.urgent; });
  // A coarsened step may gain by prefetching where its neighbours lose.
  changes.emplace_back([](Step& step) { step.prefetch = step.coarsening > 1 && !step.prefetch; });
  return changes;
}

}  // namespace

std::vector<Mutation> mutations_for(const TaskAnalysis& analysis, const Plan& plan) {
  std::vector<std::vector<StepId>> sorts = sorts_of_step(analysis, plan);
  if (sorts.size() > 1) {
    std::vector<StepId> all;
    for (const std::vector<StepId>& sort : sorts) all.insert(all.end(), sort.begin(), sort.end());
    std::ranges::sort(all);
    if (all.size() > 3) {  // Neighbours compete for room, so a change may help on every other one.
      std::vector<StepId> alternate[2];
      for (std::size_t i = 0; i < all.size(); ++i) alternate[i % 2].push_back(all[i]);
      sorts.insert(sorts.begin(), std::begin(alternate), std::end(alternate));
    }
    sorts.push_back(std::move(all));
  }
  std::vector<Mutation> mutations;
  for (const StepChange& change : step_changes(analysis)) {
    for (const std::vector<StepId>& sort : sorts) {
      mutations.emplace_back([change, sort](Plan& changed) {
        for (const StepId id : sort) change(changed.steps[id]);
      });
    }
  }
  return mutations;
}

}  // namespace fatkernel
