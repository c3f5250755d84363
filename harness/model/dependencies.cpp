#include "harness/model/dependencies.hpp"

#include <algorithm>
#include <numeric>
#include <optional>
#include <string>
#include <unordered_map>

#include "harness/model/edges.hpp"
#include "harness/model/errors.hpp"
#include "harness/model/footprint.hpp"

namespace fatkernel {

Dependencies find_dependencies(const Mix& mix) {
  constexpr std::size_t most_overlaps = 100'000'000;
  const std::size_t count = mix.tasks.size();
  Dependencies edges =
      mix.states_every_edge ? Dependencies(count) : find_dependencies_within(mix, most_overlaps);
  if (edges.size() < count) {
    throw InputError("task " + mix.tasks[edges.size()].name +
                     ": the tasks up to here overlap each other's ranges over " +
                     std::to_string(most_overlaps) +
                     " times; give each only the range that it uses, or use fewer, larger tasks");
  }
  for (TaskId id = 0; id < count; ++id) {
    std::vector<TaskId>& earlier = edges[id];
    if (mix.tasks[id].after.empty()) continue;
    earlier.insert(earlier.end(), mix.tasks[id].after.begin(), mix.tasks[id].after.end());
    std::ranges::sort(earlier);
    earlier.erase(std::ranges::unique(earlier).begin(), earlier.end());
  }
  return edges;
}

std::vector<std::size_t> chains(const Dependencies& dependencies) {
  std::vector<std::size_t> chain_of(dependencies.size());
  std::vector<bool> extended(dependencies.size());
  std::size_t count = 0;
  for (TaskId id = 0; id < dependencies.size(); ++id) {
    const auto end = std::ranges::find_if(dependencies[id], [&](TaskId t) { return !extended[t]; });
    if (end == dependencies[id].end()) {
      chain_of[id] = count++;
    } else {
      chain_of[id] = chain_of[*end];
      extended[*end] = true;
    }
  }
  return chain_of;
}

std::vector<std::size_t> components(const Dependencies& dependencies) {
  std::vector<TaskId> parent(dependencies.size());  // A forest whose roots are the first tasks.
  std::iota(parent.begin(), parent.end(), 0);
  const auto root = [&](TaskId task) {
    while (parent[task] != task) task = parent[task] = parent[parent[task]];
    return task;
  };
  for (TaskId id = 0; id < dependencies.size(); ++id) {
    for (const TaskId earlier : dependencies[id]) {
      const TaskId one = root(earlier);
      const TaskId other = root(id);
      parent[std::max(one, other)] = std::min(one, other);
    }
  }
  std::vector<std::size_t> component_of(dependencies.size());
  std::size_t count = 0;
  for (TaskId id = 0; id < dependencies.size(); ++id) {
    component_of[id] = root(id) == id ? count++ : component_of[root(id)];
  }
  return component_of;
}

Dependencies dependencies_among(std::span<const TaskId> tasks, const Dependencies& dependencies) {
  std::unordered_map<TaskId, std::size_t> position_of;
  Dependencies result(tasks.size());
  for (std::size_t position = 0; position < tasks.size(); ++position) {
    for (const TaskId earlier : dependencies[tasks[position]]) {
      const auto found = position_of.find(earlier);
      if (found != position_of.end()) result[position].push_back(found->second);
    }
    std::ranges::sort(result[position]);
    position_of.emplace(tasks[position], position);
  }
  return result;
}

}  // namespace fatkernel
