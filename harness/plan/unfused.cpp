// The strategies that launch each task alone. They differ in how many lanes they deal the tasks to,
// and in whether the lanes are streams or branches of a graph.
#include <algorithm>
#include <set>

#include "harness/plan/lanes.hpp"
#include "harness/plan/strategy.hpp"
#include "harness/support/text.hpp"

namespace fatkernel {
namespace {

std::vector<Step> unfused(const Dependencies& dependencies, std::size_t max_lanes) {
  std::vector<Step> steps(dependencies.size());
  for (TaskId task = 0; task < steps.size(); ++task) steps[task].tasks = {task};
  deal_to_lanes(steps, dependencies, max_lanes);
  return steps;
}

std::size_t count_chains(const Dependencies& dependencies) {
  return dependencies.empty() ? 1 : std::ranges::max(chains(dependencies)) + 1;
}

std::vector<Plan> on_streams(const Dependencies& dependencies, std::size_t max_streams) {
  const std::size_t streams = std::min(max_streams, count_chains(dependencies));
  std::vector<Plan> plans;
  plans.push_back({counted(streams, "stream"), unfused(dependencies, streams)});
  return plans;
}

}  // namespace

std::vector<Plan> plan_serial(const Problem& problem) {
  return on_streams(problem.dependencies, 1);
}

std::vector<Plan> plan_streams(const Problem& problem) {
  return on_streams(problem.dependencies, problem.planner.max_streams);
}

std::vector<Plan> plan_graph(const Problem& problem) {
  const std::size_t all = count_chains(problem.dependencies);
  std::vector<Plan> plans;
  for (const std::size_t branches : std::set<std::size_t>{1, 8, 32, all}) {
    if (branches > all) break;
    plans.push_back(
        {counted(branches, "branch", "branches"), unfused(problem.dependencies, branches), true});
  }
  return plans;
}

}  // namespace fatkernel
