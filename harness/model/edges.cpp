#include "harness/model/edges.hpp"

#include <algorithm>
#include <cstdint>
#include <deque>
#include <functional>
#include <ranges>
#include <utility>

#include "harness/model/range_map.hpp"

namespace fatkernel {
namespace {

/// For each task, the set of the tasks that it waits for, directly or not.
class Closure {
 public:
  [[nodiscard]] bool orders(TaskId earlier, TaskId later) const {
    return ((ancestors_[later][earlier / 64] >> (earlier % 64)) & 1) != 0;
  }

  /// Adds the next task, and returns those of its edges, ascending, that the others do not imply.
  std::vector<TaskId> add(const std::vector<TaskId>& edges) {
    const TaskId task = ancestors_.size();
    std::vector<std::uint64_t>& own = ancestors_.emplace_back((task / 64) + 1);
    std::vector<TaskId> needed;
    for (const TaskId earlier : std::views::reverse(edges)) {
      if (orders(earlier, task)) continue;
      needed.push_back(earlier);
      std::ranges::transform(ancestors_[earlier], own, own.begin(), std::bit_or());
      own[earlier / 64] |= std::uint64_t{1} << (earlier % 64);
    }
    return {needed.rbegin(), needed.rend()};
  }

 private:
  std::vector<std::vector<std::uint64_t>> ancestors_;
};

/// Keeps, for each piece of memory, a list of its uses so far with the latest first. One more
/// buffer stands for everything: each task reads it, and an unbounded task writes it. Tasks that
/// wait for those unlike them read only its first half, and wait as writers of the second.
class EdgeFinder {
 public:
  explicit EdgeFinder(const EdgeProblem& problem)
      : problem_(problem),
        everything_{problem.buffers, 0, 2},
        lists_(problem.buffers + 1, {}),
        last_writers_(problem.buffers + 1),
        precedes_all_later_(problem.tasks, true) {
    for (TaskId task = 0; task < problem.tasks; ++task) {
      const Accesses accesses = problem.accesses_of(task);
      for (const Touch& touch : accesses.touches) {
        if (touch.writes) last_writers_[touch.range.buffer] = task;
      }
      if (accesses.is_unbounded || accesses.waits_for_all || accesses.waits_for_unlike)
        last_writers_.back() = task;
    }
    std::size_t least_reach = problem.tasks;  // One more than the latest task that a task follows.
    for (TaskId task = problem.tasks; problem.given != nullptr && task-- > 0;) {
      precedes_all_later_[task] = least_reach > task;
      const std::vector<TaskId>& given = (*problem.given)[task];
      least_reach = std::min(least_reach, given.empty() ? 0 : given.back() + 1);
    }
  }

  Dependencies find() {
    Dependencies result;
    std::size_t edges = 0;
    for (; task_ < problem_.tasks; ++task_) {
      if (problem_.given != nullptr) given_.add((*problem_.given)[task_]);
      const Accesses accesses = problem_.accesses_of(task_);
      earlier_.clear();
      follows_all_seen_ = true;
      for (const Touch& touch : accesses.touches) wait_for_conflicts(touch);
      const bool waits_for_all = accesses.is_unbounded || accesses.waits_for_all;
      const bool is_half = accesses.waits_for_unlike && !waits_for_all;
      const Range own = is_half ? everything_.part(0, 2) : everything_;
      wait_for_conflicts({own, waits_for_all});
      if (is_half) wait_for_conflicts({everything_.part(1, 2), true});
      for (const Touch& touch : accesses.touches) note(touch);
      note({own, accesses.is_unbounded}, accesses.waits_for_all);

      std::ranges::sort(earlier_);
      earlier_.erase(std::ranges::unique(earlier_).begin(), earlier_.end());
      edges +=
          result.emplace_back(problem_.given != nullptr ? found_.add(earlier_) : earlier_).size();
      if (edges + uses_.size() + (steps_ / steps_per_overlap) <= problem_.most_overlaps) continue;
      result.pop_back();
      break;
    }
    return result;
  }

 private:
  /// Looking at a use takes no memory and little time.
  static constexpr std::size_t steps_per_overlap = 128;

  /// Indices into `uses_`, where 0 ends a list. The parts of a piece that is cut share its list.
  struct List {
    std::uint32_t last_use = 0;
    std::uint32_t last_write = 0;
  };
  struct Use {
    std::uint32_t task = 0;
    List before{};
    std::uint32_t seen_by = 0;    // One more than the last writer that came this way.
    bool follows_before = false;  // It waits for all the uses before it.
  };

  void wait_for_conflicts(const Touch& touch) {
    const auto next = touch.writes ? &List::last_use : &List::last_write;
    const auto mark = static_cast<std::uint32_t>(task_ + 1);
    lists_.look_at(touch.range, [&](const List& list) {
      for (std::size_t at = list.*next; at != 0; at = uses_[at].before.*next, ++steps_) {
        Use& use = uses_[at];
        if (touch.writes && std::exchange(use.seen_by, mark) == mark) return;
        if (problem_.given != nullptr && !given_.orders(use.task, task_)) {
          follows_all_seen_ = false;
          continue;
        }
        // A chain of earlier tasks would only be sorted and then dropped.
        const bool is_implied = problem_.given != nullptr && !earlier_.empty() &&
                                use.task < earlier_.back() &&
                                found_.orders(use.task, earlier_.back());
        if (!is_implied) earlier_.push_back(use.task);
        if (use.follows_before) return;
      }
    });
  }

  void note(const Touch& touch, bool waited_as_writer = false) {
    const bool follows_before = (touch.writes || waited_as_writer) && follows_all_seen_;
    const auto push = [&](List& list) {
      const auto at = static_cast<std::uint32_t>(uses_.size());
      uses_.push_back({static_cast<std::uint32_t>(task_), list, 0, follows_before});
      list = {at, touch.writes ? at : list.last_write};
    };
    if (touch.range.size == 0) return;
    if (touch.writes && follows_all_seen_ && precedes_all_later_[task_]) {
      List only;
      push(only);
      lists_.assign(touch.range, only);
    } else if (touch.writes || task_ < last_writers_[touch.range.buffer]) {
      lists_.update(touch.range, push);
    }
  }

  const EdgeProblem& problem_;
  Range everything_;
  RangeMap<List> lists_;
  std::vector<TaskId> last_writers_;  // Of each buffer. No task waits for a later read.
  std::vector<bool> precedes_all_later_;
  Closure given_;
  Closure found_;
  std::deque<Use> uses_{Use{}};
  std::size_t steps_ = 0;

  TaskId task_ = 0;
  std::vector<TaskId> earlier_;
  bool follows_all_seen_ = true;
};

}  // namespace

Dependencies find_edges(const EdgeProblem& problem) { return EdgeFinder(problem).find(); }

}  // namespace fatkernel
