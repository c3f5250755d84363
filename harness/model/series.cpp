#include "harness/model/series.hpp"

#include <algorithm>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <utility>

#include "harness/model/dependencies.hpp"
#include "harness/model/errors.hpp"

namespace fatkernel {
namespace {

/// How many edges are followed back from a task. An order that is missed only costs edges.
constexpr std::size_t max_searched_edges = 512;
/// With more edges than this, a task may stand in for them.
constexpr std::size_t max_edges_unjoined = 32;

std::vector<std::size_t> series_of_tasks(const Mix& mix) {
  std::vector<std::size_t> series_of(mix.series.empty() ? 0 : mix.tasks.size());
  for (std::size_t index = 0; index < mix.series.size(); ++index) {
    for (const TaskId task : mix.series[index].tasks) series_of[task] = index;
  }
  return series_of;
}

std::span<const TaskId> tasks_before(const TaskSeries& series, TaskId task) {
  return {series.tasks.begin(), std::ranges::lower_bound(series.tasks, task)};
}

std::size_t count_stated_edges(const Mix& mix) {
  std::size_t edges = 0;
  for (const TaskSeries& series : mix.series) {
    for (const std::size_t awaited : series.after) {
      for (const TaskId task : series.tasks) {
        edges += tasks_before(mix.series[awaited], task).size();
      }
    }
  }
  return edges;
}

/// Takes the tasks in order. Two facts save edges, and both follow from knowing which earlier tasks
/// of its own series a task is already behind: it need not wait for what those waited for, and
/// nothing need wait for those any more.
class SeriesOrder {
 public:
  explicit SeriesOrder(Mix& mix)
      : mix_(mix),
        series_of_(series_of_tasks(mix)),
        by_operands_(find_dependencies(mix)),
        may_join_(count_stated_edges(mix) > max_stated_edges),
        states_(mix.series.size()),
        seen_from_(mix.tasks.size()) {
    for (const TaskSeries& series : mix.series) {
      for (const std::size_t awaited : series.after) states_[awaited].is_awaited = true;
    }
  }

  void add(TaskId task) {
    const TaskSeries& series = mix_.series[series_of_[task]];
    State& state = states_[series_of_[task]];
    if (series.after.empty() && !state.is_awaited) return;
    std::vector<TaskId>& after = mix_.tasks[task].after;
    std::optional<TaskId> covered;  // Every wait for a task before this one is implied.
    for (const TaskId earlier : ancestors_in_series(task)) {
      state.ends.erase(earlier);
      covered = std::max(covered, std::optional(earlier));
    }
    if (state.join > covered) {
      covered = state.join;
      after.push_back(*state.join);
    }
    for (const std::size_t awaited : series.after) {
      const std::set<TaskId>& ends = states_[awaited].ends;
      after.insert(after.end(), covered ? ends.upper_bound(*covered) : ends.begin(), ends.end());
    }
    if (may_join_ && after.size() > max_edges_unjoined) state.join = task;
    if (state.is_awaited) state.ends.insert(task);
  }

 private:
  struct State {
    bool is_awaited = false;
    std::set<TaskId> ends{};  ///< Its tasks so far, less those that a later one is behind.
    std::optional<TaskId> join{};
  };

  /// Searches back, breadth first, and not past what it finds.
  std::vector<TaskId> ancestors_in_series(TaskId task) {
    const TaskSeries& series = mix_.series[series_of_[task]];
    std::vector<TaskId> found;
    std::vector<TaskId> pending;
    const auto reach = [&](TaskId earlier) {
      if (earlier < series.tasks.front() || std::exchange(seen_from_[earlier], task) == task)
        return;
      (series_of_[earlier] == series_of_[task] ? found : pending).push_back(earlier);
    };
    for (const TaskId earlier : by_operands_[task]) reach(earlier);
    for (const std::size_t awaited : series.after) {
      if (!states_[awaited].ends.empty()) reach(*states_[awaited].ends.rbegin());
    }
    std::size_t budget = max_searched_edges;
    for (std::size_t next = 0; next < pending.size() && budget > 0; ++next) {
      const TaskId from = pending[next];
      for (const std::vector<TaskId>* edges : {&by_operands_[from], &mix_.tasks[from].after}) {
        const std::size_t count = std::min(budget, edges->size());
        for (const TaskId earlier : std::span(*edges).last(count)) reach(earlier);
        budget -= count;
      }
    }
    return found;
  }

  Mix& mix_;
  std::vector<std::size_t> series_of_;
  Dependencies by_operands_;
  bool may_join_;
  std::vector<State> states_;
  std::vector<TaskId> seen_from_;  // The last task whose search came this way.
};

}  // namespace

void order_series(Mix& mix) {
  if (std::ranges::all_of(mix.series, [](const TaskSeries& s) { return s.after.empty(); })) return;
  SeriesOrder order(mix);
  std::size_t edges = 0;
  for (TaskId task = 0; task < mix.tasks.size(); ++task) {
    order.add(task);
    edges += mix.tasks[task].after.size();
    if (edges > max_stated_edges) {
      throw InputError("up to task " + mix.tasks[task].name + ", \"after\" makes more than " +
                       std::to_string(max_stated_edges) + " edges");
    }
  }
}

StatedEdges::StatedEdges(const Mix& mix)
    : mix_(mix),
      series_of_(series_of_tasks(mix)),
      is_past_limit_(count_stated_edges(mix) > max_stated_edges) {}

std::vector<TaskId> StatedEdges::to(TaskId task) const {
  if (mix_.series.empty()) return mix_.tasks[task].after;
  std::vector<TaskId> edges;
  for (const std::size_t awaited : mix_.series[series_of_[task]].after) {
    std::span<const TaskId> earlier = tasks_before(mix_.series[awaited], task);
    if (is_past_limit_ && !earlier.empty()) earlier = earlier.last(1);
    edges.insert(edges.end(), earlier.begin(), earlier.end());
  }
  return edges;
}

}  // namespace fatkernel
