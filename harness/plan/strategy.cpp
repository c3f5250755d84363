// The list of strategies, and the simplest of them. `serial`, `streams` and `graph` launch each
// task alone. They differ in how many lanes they deal the tasks to, and in whether the lanes are
// streams or branches of a graph. `fat` and `persistent` fuse all that can be fused.
#include "harness/plan/strategy.hpp"

#include <algorithm>
#include <numeric>
#include <set>
#include <stdexcept>
#include <utility>

#include <fmt/core.h>

#include "harness/plan/lanes.hpp"
#include "harness/plan/staging.hpp"
#include "harness/support/text.hpp"

// Declares `plan_<name>`, which any file may define, and appends the strategy to `list`.
#define ADD(name)                                               \
  extern std::vector<Plan> plan_##name(const Problem& problem); \
  list.emplace_back(#name, plan_##name)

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

std::vector<Plan> plan_fat(const Problem& problem) {
  const TaskAnalysis analysis(problem);
  std::vector<TaskId> given_order(analysis.size());
  std::iota(given_order.begin(), given_order.end(), 0);
  std::vector<Plan> plans(1);
  Plan& plan = plans.front();
  plan.steps =
      make_steps(analysis, group_tasks(analysis, {}), earliest_levels(problem.dependencies),
                 std::move(given_order), Form::grid);
  int registers = 0;
  for (const Step& step : plan.steps) {
    if (step.fused()) registers = std::max(registers, analysis.resources(step).registers);
  }
  plan.summary = registers > 0 ? fmt::format("{} registers", registers) : "nothing to fuse";
  if (plan.steps.size() > 1) plans.push_back({plan.summary + ", as a graph", plan.steps, true});
  return plans;
}

std::vector<Plan> plan_persistent(const Problem& problem) {
  const TaskAnalysis analysis(problem);
  const Grouping grouping = group_tasks(analysis, {.form = Form::resident});
  Plan plan{"nothing can be persistent",
            make_steps(analysis, grouping, phases(problem.dependencies, grouping),
                       order_tasks(analysis, TaskOrder::by_level), Form::resident)};
  if (const auto queue = std::ranges::find_if(plan.steps, &Step::fused);
      queue != plan.steps.end()) {
    plan.summary = fmt::format("{} blocks an SM", analysis.resources(*queue).occupancy);
  }
  return {plan};
}

const std::vector<Strategy>& fixed_strategies() {
  static const std::vector<Strategy> fixed = [] {
    std::vector<Strategy> list;
    ADD(serial);
    ADD(streams);
    ADD(graph);
    ADD(fat).by_reference = true;
    ADD(persistent).by_reference = true;
    ADD(partitioned).obstacle = obstacle_to_partitions;
    return list;
  }();
  return fixed;
}

const std::vector<Strategy>& strategies() {
  static const std::vector<Strategy> all = [] {
    std::vector<Strategy> list = fixed_strategies();
    list.push_back({.name = "auto", .plan = plan_auto, .explains = true, .searches_locally = true});
    return list;
  }();
  return all;
}

std::vector<Strategy> strategies_named(const std::vector<std::string>& names) {
  std::vector<Strategy> chosen;
  for (const std::string& name : names) {
    const auto strategy = std::ranges::find(strategies(), name, &Strategy::name);
    if (strategy == strategies().end()) throw std::logic_error("there is no strategy " + name);
    chosen.push_back(*strategy);
  }
  return chosen;
}

}  // namespace fatkernel

#undef ADD
