#include "harness/plan/critical_path.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

#include <fmt/core.h>

#include "harness/plan/lanes.hpp"
#include "harness/plan/staging.hpp"
#include "harness/support/text.hpp"

namespace fatkernel {
namespace {

constexpr double launch_gap_us = 1;
constexpr double crossing_us = 1;  // What a wait for another lane adds to that.

class ListScheduler {
 public:
  ListScheduler(const TaskAnalysis& analysis, std::vector<Step> steps, std::size_t max_lanes)
      : max_lanes_(max_lanes),
        steps_(std::move(steps)),
        order_(step_dependencies(steps_, analysis.problem.dependencies)),
        slots_(steps_.size()) {
    for (StepId id = steps_.size(); id-- > 0;) {
      Slot& slot = slots_[id];
      for (const TaskId task : steps_[id].tasks)
        slot.length_us = std::max(slot.length_us, analysis[task].timing.alone_us + launch_gap_us);
      slot.ahead_us += slot.length_us;
      for (const StepId earlier : order_[id]) {
        Slot& before = slots_[earlier];
        before.ahead_us = std::max(before.ahead_us, slot.ahead_us);
      }
      longest_path_us_ = std::max(longest_path_us_, slot.ahead_us);
    }
  }

  Plan run() {
    std::vector<StepId> ids(steps_.size());
    std::iota(ids.begin(), ids.end(), 0);
    std::ranges::stable_sort(ids, std::greater(), [&](StepId id) { return slots_[id].ahead_us; });
    for (const StepId id : ids) place(id);
    std::ranges::stable_sort(ids, {}, [&](StepId id) { return slots_[id].start_us; });
    Plan plan{fmt::format("by critical path on {}", counted(lanes_.size(), "branch", "branches")),
              link(ids), true};
    plan.modelled_us = std::ranges::max(slots_, {}, &Slot::end_us).end_us();
    return plan;
  }

 private:
  struct Slot {
    double length_us = 0;
    double ahead_us = 0;  // From its start to the end of all that depends on it.
    double start_us = 0;

    [[nodiscard]] double end_us() const { return start_us + length_us; }
  };

  /// All lanes tie on which the step would not delay the longest path. A lane that holds its
  /// dependencies wins a tie, and a new lane loses it.
  void place(StepId id) {
    const double soon_enough_us = longest_path_us_ - slots_[id].ahead_us - (2 * crossing_us);
    std::pair<double, std::size_t> best;
    for (std::size_t lane = 0; lane < std::min(lanes_.size() + 1, max_lanes_); ++lane) {
      double start_us = lane < lanes_.size() ? slots_[lanes_[lane].back()].end_us()
                                             : (lane > 0 ? crossing_us : 0);
      std::size_t crossings = 0;
      for (const StepId earlier : order_[id]) {
        const bool crosses = steps_[earlier].lane != lane;
        crossings += crosses ? 1 : 0;
        start_us = std::max(start_us, slots_[earlier].end_us() + (crosses ? crossing_us : 0));
      }
      const std::pair cost(std::max(start_us, soon_enough_us), crossings);
      if (lane > 0 && cost >= best) continue;
      best = cost;
      steps_[id].lane = lane;
      slots_[id].start_us = start_us;
    }
    lanes_.resize(std::max(lanes_.size(), steps_[id].lane + 1));
    lanes_[steps_[id].lane].push_back(id);
  }

  /// A step that waits for another lane waits for as much of it as should have ended long before.
  /// Its own lane's later steps then need no wait of their own for those.
  std::vector<Step> link(const std::vector<StepId>& ids) {
    std::vector<StepId> place_of(ids.size());
    std::map<std::pair<std::size_t, std::size_t>, StepId> waited;  // By own and other lane.
    std::vector<Step> linked;
    for (const StepId id : ids) {
      place_of[id] = linked.size();
      Step& step = linked.emplace_back(steps_[id]);
      std::map<std::size_t, StepId> latest;
      for (const StepId earlier : order_[id]) {
        const std::size_t lane = steps_[earlier].lane;
        if (lane != step.lane) latest[lane] = std::max(latest[lane], place_of[earlier]);
      }
      for (auto [lane, needed] : latest) {
        const auto [known, is_new] = waited.try_emplace({step.lane, lane}, needed);
        if (!is_new && known->second >= needed) continue;
        for (const StepId other : lanes_[lane]) {
          if (slots_[other].end_us() > 0.75 * slots_[id].start_us) break;
          needed = std::max(needed, place_of[other]);
        }
        step.after.push_back(known->second = needed);
      }
    }
    return linked;
  }

  std::size_t max_lanes_;
  std::vector<Step> steps_;
  Dependencies order_;
  std::vector<Slot> slots_;
  std::vector<std::vector<StepId>> lanes_;
  double longest_path_us_ = 0;
};

/// Gives programmatic dependent launch to small rewritable launches, and to the libraries' kernels
/// that have it anyway. A step that waits for another lane gets none.
void overlap_launches(std::vector<Step>& steps, const TaskAnalysis& analysis) {
  const Mix& mix = analysis.problem.mix;
  std::map<std::size_t, const Step*> last_on_lane;
  for (Step& step : steps) {
    const Step* const previous = std::exchange(last_on_lane[step.lane], &step);
    if (previous == nullptr || !step.after.empty()) continue;
    const Task& earlier = mix.tasks[previous->tasks.front()];
    if (earlier.launch() == nullptr || earlier.graph_node == nullptr) continue;
    std::size_t blocks = 0;
    for (const TaskId task : step.tasks) blocks += analysis[task].blocks;
    const bool is_small = blocks <= 2 * analysis.problem.device.sm_count;
    if (step.is_rewritable(mix) ? is_small && analysis.may_start_early(step)
                                : mix.tasks[step.tasks.front()].own_wait == OwnWait::for_any) {
      step.start = Start::early;
    }
  }
}

/// Splits the groups between tasks that do not wait for the same tasks.
Grouping among_siblings(Grouping grouping, const Dependencies& dependencies) {
  std::map<std::pair<std::size_t, std::vector<TaskId>>, std::size_t> groups;
  for (TaskId task = 0; task < grouping.size(); ++task) {
    if (grouping[task] == ungrouped) continue;
    grouping[task] =
        groups.try_emplace({grouping[task], dependencies[task]}, groups.size()).first->second;
  }
  return grouping;
}

/// Each task alone, and then ways to fuse the short ones of a level.
std::vector<std::pair<const char*, std::vector<Step>>> ways_to_fuse(const TaskAnalysis& analysis) {
  constexpr double longest_fused_us = 8;
  const Dependencies& dependencies = analysis.problem.dependencies;
  const auto is_short = [&](TaskId task) {
    return analysis[task].timing.alone_us <= longest_fused_us;
  };
  const Grouping by_level = group_tasks(analysis, {0.3, true, Form::grid, is_short});
  const std::vector<TaskId> order = order_tasks(analysis, TaskOrder::longest_blocks);
  std::vector<std::pair<const char*, std::vector<Step>>> ways;
  for (const auto& [name, grouping] : {std::pair("", Grouping(analysis.size(), ungrouped)),
                                       {", siblings fused", among_siblings(by_level, dependencies)},
                                       {", levels fused", by_level}}) {
    std::vector<Step> steps =
        make_steps(analysis, grouping, earliest_levels(dependencies), order, Form::grid);
    if (ways.empty() || steps.size() < ways.back().second.size())
      ways.emplace_back(name, std::move(steps));
  }
  return ways;
}

}  // namespace

Plan schedule_steps(const TaskAnalysis& analysis, std::vector<Step> steps, std::size_t max_lanes) {
  return ListScheduler(analysis, std::move(steps), max_lanes).run();
}

std::vector<Plan> plan_by_critical_path(const Problem& problem) {
  std::vector<Plan> plans;
  if (std::ranges::all_of(problem.mix.tasks, &Task::rewritable)) return plans;
  const TaskAnalysis analysis(problem);
  const auto ways = ways_to_fuse(analysis);
  const auto offer = [&](std::size_t way, std::size_t lanes, bool overlaps) {
    Plan plan = schedule_steps(analysis, ways[way].second, lanes);
    if (overlaps) overlap_launches(plan.steps, analysis);
    const auto is_early = [](const Step& step) { return step.start == Start::early; };
    plan.summary += ways[way].first;
    if (std::ranges::any_of(plan.steps, is_early)) plan.summary += ", overlapped";
    const auto is_same = [&](const Plan& known) { return known.runs_like(plan); };
    if (std::ranges::none_of(plans, is_same)) plans.push_back(std::move(plan));
  };
  // The likeliest stand first, since tuning may run out of time. Each wait between branches costs a
  // microsecond or so, so more branches are often slower, and each costs the host half of one.
  const std::size_t likeliest = std::min<std::size_t>(1, ways.size() - 1);
  for (const std::size_t lanes : {4, 8, 2, 16, 3, 6, 1}) offer(likeliest, lanes, true);
  offer(likeliest, 4, false);
  for (const std::size_t lanes : {4, 8, 3, 2, 1}) {
    for (std::size_t way = 0; way < ways.size(); ++way) offer(way, lanes, true);
  }
  return plans;
}

}  // namespace fatkernel
