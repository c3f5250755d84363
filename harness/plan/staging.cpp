#include "harness/plan/staging.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

#include "harness/support/vectors.hpp"

namespace fatkernel {
namespace {

constexpr double edge_us = 1;  // About what it takes for one task's end to start the next.

/// The time from each task's start to the end of all that depends on it.
std::vector<double> paths_ahead_us(const TaskAnalysis& analysis) {
  std::vector<double> ahead(analysis.size());
  for (TaskId task = analysis.size(); task-- > 0;) {
    ahead[task] += analysis[task].timing.block_us + edge_us;
    for (const TaskId earlier : analysis.problem.dependencies[task]) {
      ahead[earlier] = std::max(ahead[earlier], ahead[task]);
    }
  }
  return ahead;
}

}  // namespace

Stages earliest_levels(const Dependencies& dependencies) {
  return phases(dependencies, Grouping(dependencies.size(), ungrouped));
}

Stages latest_levels(const Dependencies& dependencies) {
  if (dependencies.empty()) return {};
  Stages stages(dependencies.size(), std::ranges::max(earliest_levels(dependencies)));
  for (TaskId task = dependencies.size(); task-- > 0;) {
    for (const TaskId earlier : dependencies[task]) {
      stages[earlier] = std::min(stages[earlier], stages[task] - 1);
    }
  }
  return stages;
}

Stages phases(const Dependencies& dependencies, const Grouping& grouping) {
  Stages stages(dependencies.size());
  for (TaskId task = 0; task < dependencies.size(); ++task) {
    for (const TaskId earlier : dependencies[task]) {
      const bool inside = grouping[task] != ungrouped && grouping[task] == grouping[earlier];
      stages[task] = std::max(stages[task], stages[earlier] + (inside ? 0 : 1));
    }
  }
  return stages;
}

std::vector<TaskId> order_tasks(const TaskAnalysis& analysis, TaskOrder order) {
  const Dependencies& dependencies = analysis.problem.dependencies;
  const std::vector<double> ahead_us = paths_ahead_us(analysis);
  std::vector<std::pair<double, double>> keys(analysis.size());
  for (TaskId task = 0; task < analysis.size(); ++task) {
    auto& [first, second] = keys[task];
    if (order == TaskOrder::longest_blocks) {
      first = -analysis[task].timing.block_us;
      second = static_cast<double>(analysis[task].kind);
    } else if (order == TaskOrder::critical_path) {
      first = -ahead_us[task];
    } else {
      const bool timed = order == TaskOrder::earliest_start;
      for (const TaskId earlier : dependencies[task]) {
        const double length = timed ? analysis[earlier].timing.block_us + edge_us : 1;
        first = std::max(first, keys[earlier].first + length);
      }
      second = timed ? -ahead_us[task] : 0;
    }
  }
  std::vector<TaskId> tasks(analysis.size());
  std::iota(tasks.begin(), tasks.end(), 0);
  std::ranges::stable_sort(tasks, {}, [&](TaskId task) { return keys[task]; });
  return tasks;
}

std::vector<Step> make_steps(const TaskAnalysis& analysis, const Grouping& grouping,
                             const Stages& stages, std::vector<TaskId> order, Form form) {
  std::ranges::stable_sort(order, {}, [&](TaskId task) { return stages[task]; });
  struct Open {
    std::size_t stage = no_limit;
    StepId step = 0;
    std::size_t blocks = 0;
  };
  std::map<std::size_t, Open> open_steps;  // By group.
  std::vector<Step> steps;
  for (const TaskId task : order) {
    if (grouping[task] == ungrouped) {
      steps.push_back({.tasks = {task}});
      continue;
    }
    Open& open = open_steps[grouping[task]];
    if (open.stage != stages[task] || open.blocks + analysis[task].blocks > max_launch_blocks) {
      open = {stages[task], steps.size(), 0};
      steps.push_back({.tasks = {}, .form = form});
    }
    steps[open.step].tasks.push_back(task);
    open.blocks += analysis[task].blocks;
  }
  return steps;
}

Dependencies step_dependencies(const std::vector<Step>& steps, const Dependencies& dependencies) {
  std::vector<StepId> step_of(dependencies.size());
  Dependencies result(steps.size());
  for (StepId id = 0; id < steps.size(); ++id) {
    std::vector<StepId>& earlier_steps = result[id];
    for (const TaskId task : steps[id].tasks) {
      step_of[task] = id;
      for (const TaskId earlier : dependencies[task]) {
        if (step_of[earlier] != id) earlier_steps.push_back(step_of[earlier]);
      }
    }
    sort_unique(earlier_steps);
  }
  return result;
}

}  // namespace fatkernel
