#include "harness/model/dependencies.hpp"

#include <algorithm>
#include <numeric>
#include <optional>
#include <unordered_map>

#include "harness/model/range_map.hpp"

namespace fatkernel {

Dependencies find_dependencies(const Mix& mix) {
  struct Users {
    std::optional<TaskId> writer;
    std::vector<TaskId> readers_since;
  };
  RangeMap<Users> history(mix, {});
  Dependencies result;
  for (TaskId id = 0; id < mix.tasks.size(); ++id) {
    std::vector<TaskId> earlier = mix.tasks[id].after;
    for (const Operand& operand : mix.tasks[id].operands) {
      if (mix.states_every_edge) break;
      history.update(operand.range, [&](Users& users) {
        if (users.writer) earlier.push_back(*users.writer);
        if (operand.writes()) {
          earlier.insert(earlier.end(), users.readers_since.begin(), users.readers_since.end());
        } else {
          users.readers_since.push_back(id);
        }
      });
      if (operand.writes()) history.assign(operand.range, {id, {}});
    }
    std::erase(earlier, id);  // A task's own operands may overlap.
    std::ranges::sort(earlier);
    earlier.erase(std::ranges::unique(earlier).begin(), earlier.end());
    result.push_back(std::move(earlier));
  }
  return result;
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
