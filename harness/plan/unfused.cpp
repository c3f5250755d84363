// The strategies that launch each task alone. They differ in how many lanes they deal the tasks to,
// and in whether the lanes are streams or branches of a graph.
#include <algorithm>
#include <ranges>
#include <set>

#include <fmt/core.h>

#include "harness/plan/strategy.hpp"

namespace fatkernel {
namespace {

/// Keeps each chain on one lane, and deals the chains out in turn.
std::vector<Step> deal_to_lanes(const Dependencies& dependencies, std::size_t max_lanes) {
  const std::vector<std::size_t> chain_of = chains(dependencies);
  std::vector<Step> steps;
  for (TaskId task = 0; task < dependencies.size(); ++task) {
    Step step{.tasks = {task}, .lane = chain_of[task] % max_lanes};
    // One wait per other lane is enough: the one for its latest task.
    std::set<std::size_t> ordered_lanes = {step.lane};
    for (const TaskId earlier : std::views::reverse(dependencies[task])) {
      if (ordered_lanes.insert(steps[earlier].lane).second) step.after.push_back(earlier);
    }
    steps.push_back(std::move(step));
  }
  return steps;
}

std::size_t count_chains(const Dependencies& dependencies) {
  return dependencies.empty() ? 1 : std::ranges::max(chains(dependencies)) + 1;
}

Plan on_streams(const Dependencies& dependencies, std::size_t max_streams) {
  const std::size_t streams = std::min(max_streams, count_chains(dependencies));
  return {fmt::format("{} {}", streams, streams == 1 ? "stream" : "streams"),
          deal_to_lanes(dependencies, streams)};
}

}  // namespace

std::vector<Plan> plan_serial(const Problem& problem) {
  return {on_streams(problem.dependencies, 1)};
}

std::vector<Plan> plan_streams(const Problem& problem) {
  return {on_streams(problem.dependencies, problem.max_streams)};
}

std::vector<Plan> plan_graph(const Problem& problem) {
  const std::size_t all = count_chains(problem.dependencies);
  std::vector<Plan> plans;
  for (const std::size_t branches : std::set<std::size_t>{1, 8, 32, all}) {
    if (branches > all) break;
    plans.push_back({fmt::format("{} {}", branches, branches == 1 ? "branch" : "branches"),
                     deal_to_lanes(problem.dependencies, branches), true});
  }
  return plans;
}

}  // namespace fatkernel
