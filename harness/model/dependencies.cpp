#include "harness/model/dependencies.hpp"

#include <algorithm>
#include <deque>
#include <numeric>
#include <optional>
#include <string>
#include <unordered_map>

#include "harness/model/errors.hpp"
#include "harness/model/range_map.hpp"

namespace fatkernel {
namespace {

/// Each of n tasks may read what n others wrote, so edges can outgrow any memory.
constexpr std::size_t max_overlaps = 100'000'000;

/// Who has used each element, as the tasks are taken in order.
class History {
 public:
  explicit History(const Mix& mix) : users_(mix, {}), last_writers_(mix.buffers.size()) {
    for (TaskId id = 0; id < mix.tasks.size(); ++id) {
      for (const Operand& operand : mix.tasks[id].operands) {
        if (operand.writes()) last_writers_[operand.range.buffer] = id;
      }
    }
  }

  /// Adds the tasks that this use must wait for to `earlier`.
  void use(TaskId id, const Operand& operand, std::vector<TaskId>& earlier) {
    const auto wait_for_writer = [&](const Users& users) {
      if (users.writer) earlier.push_back(*users.writer);
    };
    if (operand.writes()) {
      users_.update(operand.range, [&](const Users& users) {
        wait_for_writer(users);
        for (std::size_t at = users.last_read; at != 0 && reads_[at].seen_by != id + 1;) {
          reads_[at].seen_by = id + 1;
          earlier.push_back(reads_[at].reader);
          at = reads_[at].previous;
        }
      });
      users_.assign(operand.range, {id, 0});
    } else if (id < last_writers_[operand.range.buffer]) {
      users_.update(operand.range, [&](Users& users) {
        wait_for_writer(users);
        reads_.push_back({id, users.last_read});
        users.last_read = reads_.size() - 1;
      });
    } else {  // No task will wait for this read.
      users_.look_at(operand.range, wait_for_writer);
    }
  }

  [[nodiscard]] std::size_t reads_noted() const { return reads_.size() - 1; }

 private:
  struct Users {
    std::optional<TaskId> writer;
    std::size_t last_read = 0;  // Since that write.
  };

  /// A link in a list of readers. The parts of a piece that is cut share its list.
  struct Read {
    TaskId reader = 0;
    std::size_t previous = 0;
    std::size_t seen_by = 0;  // One more than the last writer that came this way.
  };

  RangeMap<Users> users_;
  std::vector<TaskId> last_writers_;  // Of each buffer, or 0.
  std::deque<Read> reads_{Read{}};    // The first ends every list.
};

}  // namespace

Dependencies find_dependencies(const Mix& mix) {
  History history(mix);
  Dependencies result;
  std::size_t edges = 0;
  std::optional<TaskId> last_barrier;
  for (TaskId id = 0; id < mix.tasks.size(); ++id) {
    std::vector<TaskId> earlier = mix.tasks[id].after;
    if (!mix.states_every_edge) {
      for (const Operand& operand : mix.tasks[id].operands) history.use(id, operand, earlier);
      if (last_barrier) earlier.push_back(*last_barrier);
      if (mix.tasks[id].may_touch_anything) {
        for (TaskId since = last_barrier.value_or(0); since < id; ++since) earlier.push_back(since);
        last_barrier = id;
      }
    }
    std::erase(earlier, id);  // A task's own operands may overlap.
    std::ranges::sort(earlier);
    earlier.erase(std::ranges::unique(earlier).begin(), earlier.end());
    edges += result.emplace_back(earlier).size();  // A copy, which has no spare room.
    if (edges + history.reads_noted() > max_overlaps) {
      throw InputError("task " + mix.tasks[id].name +
                       ": the tasks up to here overlap each other's ranges over " +
                       std::to_string(max_overlaps) +
                       " times; give each only the range that it uses, or use fewer, larger tasks");
    }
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
