#include "harness/plan/chaining.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <utility>

#include "harness/plan/block_chains.hpp"
#include "harness/plan/staging.hpp"

namespace fatkernel {
namespace {

/// Gives each task the stage of its latest dependencies if it can join their chains, and otherwise
/// the next.
class Stager {
 public:
  Stager(const TaskAnalysis& analysis, const ChainingRule& rule)
      : stages(analysis.size()),
        inner_edges(analysis.size()),
        analysis_(analysis),
        rule_(rule),
        tasks_(analysis.size()),
        has_stated_waits_(find_stated_waits(analysis.problem.mix)),
        is_added_(analysis.size()) {
    const Problem& problem = analysis.problem;
    std::vector<bool> has_partner(analysis.size());
    for (TaskId task = 0; task < analysis.size(); ++task) {
      for (const TaskId earlier : problem.dependencies[task]) {
        if (rule.sorts[task] != ungrouped && rule.sorts[task] == rule.sorts[earlier])
          has_partner[task] = has_partner[earlier] = true;
      }
    }
    for (TaskId task = 0; task < analysis.size(); ++task) {
      if (!has_partner[task] || analysis[task].blocks > max_chained_blocks / 2) continue;
      const KernelLaunch& launch = *problem.mix.tasks[task].launch();
      tasks_[task] = {
          accesses_.emplace_back(accesses_for_chains(problem.mix, task, problem.costs)).get(),
          launch.grid, launch.block.volume()};
    }
    written_ = written_by(tasks_);
    for (TaskId task = 0; task < analysis.size(); ++task) place(task);
  }

  Stages stages;
  Dependencies inner_edges;  ///< Those within a stage.

 private:
  struct Band {
    ChainFinder finder;
    std::size_t tasks = 0, blocks = 0;
  };

  void place(TaskId task) {
    std::vector<TaskId> latest = analysis_.problem.dependencies[task];
    if (latest.empty()) return;
    for (const TaskId earlier : latest) stages[task] = std::max(stages[task], stages[earlier]);
    std::erase_if(latest, [&](TaskId earlier) { return stages[earlier] < stages[task]; });
    if (join(task, latest)) {
      inner_edges[task] = std::move(latest);
    } else {
      tasks_[task].level = 0;
      tasks_[task].follows_all = false;
      ++stages[task];
    }
  }

  bool join(TaskId task, const std::vector<TaskId>& latest) {
    const auto is_akin = [&](TaskId other) {
      return tasks_[other].accesses != nullptr && rule_.sorts[other] == rule_.sorts[task];
    };
    if (!is_akin(task) || !std::ranges::all_of(latest, is_akin)) return false;
    Band& band =
        bands_.try_emplace({stages[task], rule_.sorts[task]}, ChainFinder(written_)).first->second;
    const auto add = [&](TaskId one) {
      if (is_added_[one]) return true;
      const std::size_t blocks = band.blocks + analysis_[one].blocks;
      if (blocks > max_chained_blocks || band.tasks == max_chained_tasks ||
          steps_ > rule_.most_steps)
        return false;
      steps_ -= band.finder.steps_taken();
      is_added_[one] = band.finder.add(tasks_[one], rule_.most_threads);
      steps_ += band.finder.steps_taken();
      if (!is_added_[one]) return false;
      band.blocks = blocks;
      ++band.tasks;
      return true;
    };
    for (const TaskId earlier : latest)
      tasks_[task].level = std::max(tasks_[task].level, tasks_[earlier].level + 1);
    tasks_[task].follows_all = has_stated_waits_[task];
    // A stage's first tasks are looked at only once another wants to follow them.
    return std::ranges::all_of(latest, add) && add(task);
  }

  const TaskAnalysis& analysis_;
  const ChainingRule& rule_;
  std::vector<std::shared_ptr<const TaskAccesses>> accesses_;
  std::vector<ChainTask> tasks_;
  std::vector<AddressRange> written_;
  std::vector<bool> has_stated_waits_;
  std::vector<bool> is_added_;
  std::map<std::pair<std::size_t, std::size_t>, Band> bands_;  // By stage and sort.
  std::size_t steps_ = 0;
};

void set_width(Step& step, const TaskAnalysis& analysis) {
  step.width = std::min(analysis.chains_of(step).widest(), max_chain_width);
  while (step.width > 1 && analysis.resources(step).occupancy == 0) --step.width;
}

}  // namespace

std::vector<Step> chain_tasks(const TaskAnalysis& analysis, const ChainingRule& rule,
                              const Grouping& grouping, std::vector<TaskId> order) {
  const Stager stager(analysis, rule);
  if (std::ranges::all_of(stager.inner_edges, &std::vector<TaskId>::empty)) return {};
  const std::vector<std::size_t> component_of = components(stager.inner_edges);
  std::vector<std::size_t> sizes(analysis.size());
  std::vector<std::size_t> threads(analysis.size());
  for (TaskId task = 0; task < analysis.size(); ++task) {
    ++sizes[component_of[task]];
    if (!analysis[task].is_kernel()) continue;
    std::size_t& most = threads[component_of[task]];
    most = std::max(most, analysis.kinds()[analysis[task].kind].alone.threads);
  }
  const auto is_chained = [&](TaskId task) { return sizes[component_of[task]] > 1; };
  Grouping groups(analysis.size(), ungrouped);
  std::map<std::pair<std::size_t, std::size_t>, std::size_t> numbers;
  for (TaskId task = 0; task < analysis.size(); ++task) {
    const auto key = is_chained(task) ? std::pair(rule.sorts[task], threads[component_of[task]])
                                      : std::pair(grouping[task], std::size_t{0});
    if (key.first != ungrouped)
      groups[task] = numbers.try_emplace(key, numbers.size()).first->second;
  }
  std::vector<Step> steps =
      make_steps(analysis, groups, stager.stages, std::move(order), Form::grid);
  for (Step& step : steps) {
    if (!is_chained(step.tasks.front())) continue;
    step.form = Form::chains;
    std::ranges::sort(step.tasks);
    set_width(step, analysis);
  }
  return steps;
}

bool cut_chains(std::vector<Step>& steps, const TaskAnalysis& analysis, std::size_t piece_threads) {
  constexpr std::size_t most_pieces = 1 << 16;  // Each set-up of the plan finds their chains anew.
  constexpr std::size_t most_steps = 30'000'000;  // For the pieces' footprints.
  std::set<const Footprint*> analysed;
  std::size_t analysis_steps = 0;
  bool changed = false;
  for (Step& step : steps) {
    if (step.form != Form::chains || !analysis.may_cut(step, piece_threads)) continue;
    const ChainedTasks& whole = analysis.chains_of(step);
    std::size_t pieces = 0;
    for (const ChainTask& task : whole.tasks) {
      const std::size_t own = pieces_in(task.threads, piece_threads);
      const Footprint* footprint = task.accesses->footprint.get();
      pieces += task.grid.volume() * own;
      if (analysed.insert(footprint).second) analysis_steps += footprint->steps_taken * own;
    }
    if (analysis_steps > most_steps) break;
    // More chains than this keep every SM busy as they are.
    if (pieces > most_pieces || whole.chains.size() > 2 * analysis.problem.device.sm_count)
      continue;
    Step cut = step;
    cut.piece_threads = piece_threads;
    if (analysis.chains_of(cut).chains.size() < 2 * whole.chains.size()) continue;
    set_width(step = cut, analysis);
    changed = true;
  }
  return changed;
}

bool coarsen_chains(std::vector<Step>& steps, const TaskAnalysis& analysis, double waves) {
  bool changed = false;
  for (Step& step : steps) {
    if (step.form != Form::chains) continue;
    const auto blocks =
        static_cast<double>(analysis.chains_of(step).schedule(step.width, 1).blocks());
    const auto slots =
        static_cast<double>(analysis.resources(step).occupancy * analysis.problem.device.sm_count);
    step.coarsening = static_cast<std::uint8_t>(std::min(std::ceil(blocks / slots / waves), 64.0));
    changed = changed || step.coarsening > 1;
  }
  return changed;
}

}  // namespace fatkernel
