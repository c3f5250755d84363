#include "harness/plan/side_by_side.hpp"

#include <algorithm>
#include <cstdint>
#include <map>
#include <span>
#include <utility>

namespace fatkernel {
namespace {

/// A bit for each of up to 64 tasks. More are taken in turns, so memory stays linear.
using Masks = std::vector<std::uint64_t>;

/// Calls `visit(own, ancestors)` with, for each task, its own bit and those of its ancestors.
template <class Visit>
void for_each_batch(const Dependencies& dependencies, std::span<const TaskId> slow, Visit visit) {
  for (std::size_t first = 0; first < slow.size(); first += 64) {
    Masks own(dependencies.size());
    for (std::size_t bit = 0; bit < std::min<std::size_t>(slow.size() - first, 64); ++bit) {
      own[slow[first + bit]] = std::uint64_t{1} << bit;
    }
    Masks ancestors(dependencies.size());
    for (TaskId task = 0; task < dependencies.size(); ++task) {
      for (const TaskId earlier : dependencies[task]) {
        ancestors[task] |= ancestors[earlier] | own[earlier];
      }
    }
    visit(own, ancestors);
  }
}

}  // namespace

std::vector<std::size_t> sort_by_ancestors(const Dependencies& dependencies,
                                           const std::vector<TaskId>& slow) {
  std::vector<std::size_t> sorts(dependencies.size());
  for_each_batch(dependencies, slow, [&](const Masks& /*own*/, const Masks& ancestors) {
    std::map<std::pair<std::size_t, std::uint64_t>, std::size_t> numbers;
    for (TaskId task = 0; task < sorts.size(); ++task) {
      sorts[task] =
          numbers.try_emplace({sorts[task], ancestors[task]}, numbers.size()).first->second;
    }
  });
  return sorts;
}

bool adds_no_wait(const Plan& plan, const Dependencies& dependencies,
                  const std::vector<TaskId>& slow) {
  bool adds = false;
  for_each_batch(dependencies, slow, [&](const Masks& own, const Masks& ancestors) {
    Masks ended;  // What has ended with each step.
    std::map<std::size_t, std::uint64_t> ended_on_lane;
    for (const Step& step : plan.steps) {
      std::uint64_t& mask = ended_on_lane[step.lane];
      for (const StepId earlier : step.after) mask |= ended[earlier];
      for (const TaskId task : step.tasks) adds = adds || (mask & ~ancestors[task]) != 0;
      for (const TaskId task : step.tasks) mask |= own[task];
      ended.push_back(mask);
    }
  });
  return !adds;
}

std::optional<std::vector<TaskId>> fixed_order(const Plan& plan) {
  std::vector<TaskId> order;
  for (const Step& step : plan.steps) {
    if (step.lane != plan.steps.front().lane || step.start == Start::beside) return std::nullopt;
    order.insert(order.end(), step.tasks.begin(), step.tasks.end());
  }
  return order;
}

Dependencies without_early_edges(const Mix& mix, Dependencies dependencies) {
  for (TaskId task = 0; task < dependencies.size(); ++task) {
    for (const TaskEdge& edge : mix.tasks[task].early_edges)
      std::erase(dependencies[task], edge.from);
  }
  return dependencies;
}

std::optional<TaskId> first_with_company(const Dependencies& dependencies,
                                         const std::vector<TaskId>& tasks) {
  // A task has none if each earlier one has a successor up to it, and each later one a predecessor
  // from it on. So each task rules out those between itself and its nearest neighbour on each side.
  const std::size_t count = dependencies.size();
  std::vector<TaskId> first_successor(count, count);
  std::vector<int> changes(count + 1);
  for (TaskId task = count; task-- > 0;) {
    for (const TaskId earlier : dependencies[task]) first_successor[earlier] = task;
    ++changes[dependencies[task].empty() ? 0 : dependencies[task].back() + 1];
    --changes[first_successor[task]];
    --changes[task];
    ++changes[task + 1];
  }
  for (TaskId task = 1; task < count; ++task) changes[task] += changes[task - 1];
  const auto found = std::ranges::find_if(tasks, [&](TaskId task) { return changes[task] > 0; });
  return found == tasks.end() ? std::nullopt : std::optional(*found);
}

}  // namespace fatkernel
