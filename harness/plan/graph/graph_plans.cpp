#include "harness/plan/graph/graph_plans.hpp"

#include <algorithm>
#include <functional>
#include <iterator>
#include <map>
#include <numeric>
#include <string_view>
#include <tuple>
#include <utility>

#include "harness/model/errors.hpp"
#include "harness/plan/chaining.hpp"
#include "harness/plan/check.hpp"
#include "harness/plan/critical_path.hpp"
#include "harness/plan/graph/graph_model.hpp"
#include "harness/plan/lanes.hpp"
#include "harness/plan/lower.hpp"
#include "harness/plan/side_by_side.hpp"
#include "harness/plan/splitting.hpp"
#include "harness/plan/staging.hpp"
#include "harness/support/vectors.hpp"

namespace fatkernel {
namespace {

int priority_of(const Task& task) { return task.launch() != nullptr ? task.launch()->priority : 0; }

/// For each task, the number of its priority.
std::vector<std::size_t> sort_by_priority(const Mix& mix) {
  std::map<int, std::size_t> numbers;
  return to_vector(mix.tasks, [&](const Task& task) {
    return numbers.try_emplace(priority_of(task), numbers.size()).first->second;
  });
}

/// Whether a task would share a launch or a branch with one of another priority.
bool mixes_priorities(const Plan& plan, const Mix& mix) {
  std::map<std::size_t, int> of_lane;
  return std::ranges::any_of(plan.steps, [&](const Step& step) {
    return std::ranges::any_of(step.tasks, [&](TaskId task) {
      const int own = priority_of(mix.tasks[task]);
      return of_lane.try_emplace(step.lane, own).first->second != own;
    });
  });
}

/// Priorities count only under a flag of cudaGraphInstantiate, and prefetching needs named inputs.
void make_portable(Plan& plan, const Mix& mix) {
  plan.as_graph = true;
  const std::vector<bool> written = written_buffers(mix);
  for (Step& step : plan.steps) {
    step.urgent = false;
    step.prefetch = step.prefetch && std::ranges::any_of(step.tasks, [&](TaskId task) {
                      return !plan_prefetches(mix, step, task, written).empty();
                    });
  }
  const std::string_view word = ", prefetching";
  const std::size_t at = plan.summary.find(word);
  if (at != std::string::npos && std::ranges::none_of(plan.steps, &Step::prefetch)) {
    plan.summary.erase(at, word.size());
  }
}

// Rewriting saves a fraction of a microsecond for each launch, and may cost some percent of the
// kernel's own time.
constexpr double longest_early_us = 6;
constexpr double longest_fused_us = 10;
constexpr double tiny_us = 3;

/// Each further branch costs the host over a microsecond for every launch of the graph.
constexpr std::size_t most_branches = 8;

// The least gain that is worth a change. The model knows a chain far better than it knows branches.
constexpr double least_gain_us = 0.5;
constexpr double least_chain_share = 0.02;
constexpr double least_share = 0.1;

bool takes_at_most(const Estimate& estimate, double us) {
  return estimate.is_known && estimate.alone_us <= us;
}

class UntunedProposer {
 public:
  UntunedProposer(const GraphMix& graph, const Problem& problem)
      : graph_(graph),
        analysis_(problem),
        estimates_(estimate_tasks(graph, analysis_)),
        priorities_(sort_by_priority(problem.mix)),
        by_waiters_(sort_by_ancestors(problem.dependencies, graph.waiters)),
        longest_first_(analysis_.size()) {
    std::iota(longest_first_.begin(), longest_first_.end(), 0);
    std::ranges::stable_sort(longest_first_, {}, [&](TaskId task) {
      return std::pair(-estimates_[task].block_us, analysis_[task].kind);
    });
  }

  std::vector<Plan> propose() {
    std::vector<Step> as_given = plan_as_given(graph_).steps;
    for (Step& step : as_given) step.after.clear();
    link_lanes(as_given, analysis_.problem.dependencies);
    offer("the given branches", std::move(as_given));
    lay_out("unfused", by_levels(Grouping(analysis_.size(), ungrouped)), most_branches);
    for (const double longest_us : {tiny_us, longest_fused_us}) {
      for (const double kept_occupancy : {0.0, 0.6}) {
        lay_out_each_way("fused", by_levels(group(longest_us, kept_occupancy, Form::grid)));
      }
    }
    const ChainingRule rule{.most_steps = 200'000 + (500 * analysis_.size()),
                            .sorts = group(longest_fused_us, 0, Form::chains)};
    const std::vector<Step> chained =
        chain_tasks(analysis_, rule, group(longest_fused_us, 0.6, Form::grid), longest_first_);
    if (!chained.empty()) lay_out_each_way("block chains", chained);
    return std::move(plans_);
  }

 private:
  /// Short tasks, with only those together that have one priority and follow the same waiters.
  [[nodiscard]] Grouping group(double longest_us, double kept_occupancy, Form form) const {
    const auto is_short = [&](TaskId task) { return takes_at_most(estimates_[task], longest_us); };
    Grouping grouping = group_tasks(analysis_, {kept_occupancy, true, form, is_short});
    std::map<std::tuple<std::size_t, std::size_t, std::size_t>, std::size_t> groups;
    for (TaskId task = 0; task < grouping.size(); ++task) {
      if (grouping[task] == ungrouped) continue;
      grouping[task] =
          groups.try_emplace({grouping[task], by_waiters_[task], priorities_[task]}, groups.size())
              .first->second;
    }
    return grouping;
  }

  [[nodiscard]] std::vector<Step> by_levels(const Grouping& grouping) const {
    return make_steps(analysis_, grouping, earliest_levels(analysis_.problem.dependencies),
                      longest_first_, Form::grid);
  }

  void lay_out_each_way(const char* name, const std::vector<Step>& steps) {
    for (const std::size_t lanes : {std::size_t{1}, most_branches, no_limit}) {
      // Only with a branch each may many waiters stay side by side.
      if (lanes != no_limit || !graph_.waiters.empty()) lay_out(name, steps, lanes);
    }
  }

  void lay_out(const char* name, std::vector<Step> steps, std::size_t lanes) {
    const Dependencies step_order = step_dependencies(steps, analysis_.problem.dependencies);
    deal_to_lanes(steps, step_order, lanes);
    if (std::ranges::any_of(priorities_, std::identity())) separate_priorities(steps, step_order);
    offer(name, std::move(steps));
  }

  /// No kernel is put behind one of another priority that it does not need.
  void separate_priorities(std::vector<Step>& steps, const Dependencies& order) const {
    std::map<std::pair<std::size_t, std::size_t>, std::size_t> lanes;
    for (Step& step : steps) {
      step.lane = lanes.try_emplace({step.lane, priorities_[step.tasks.front()]}, lanes.size())
                      .first->second;
      step.after.clear();
    }
    link_lanes(steps, order);
  }

  void offer(const char* name, std::vector<Step> steps) {
    start_early(steps, analysis_);
    std::map<std::size_t, const Step*> last_on_lane;
    for (Step& step : steps) {
      const Step* const previous = std::exchange(last_on_lane[step.lane], &step);
      if (step.start == Start::early && !pays_to_overlap(*previous, step))
        step.start = Start::after_end;
    }
    Plan plan{name, std::move(steps), true};
    const auto is_same = [&](const Plan& known) { return known.runs_like(plan); };
    if (std::ranges::none_of(plans_, is_same) &&
        adds_no_wait(plan, analysis_.problem.dependencies, graph_.waiters)) {
      plans_.push_back(std::move(plan));
    }
  }

  /// A block takes as long to signal for the next launch as it takes to start. And blocks that are
  /// placed while another launch runs bunch up on the SMs that have room, which slows busy ones.
  [[nodiscard]] bool pays_to_overlap(const Step& previous, const Step& step) const {
    const auto was_early = [&](TaskId task) { return !graph_.mix.tasks[task].early_edges.empty(); };
    if (std::ranges::all_of(step.tasks, was_early)) return true;  // Its author found that it does.
    const std::size_t sms = analysis_.problem.device.sm_count;
    const auto has_at_most = [&](const Step& launch, std::size_t most_blocks) {
      std::size_t blocks = 0;
      for (const TaskId task : launch.tasks) blocks += analysis_[task].blocks;
      return blocks <= most_blocks &&
             (launch.fused() || takes_at_most(estimates_[launch.tasks.front()], longest_early_us));
    };
    const auto is_light = [&](TaskId task) { return estimates_[task].is_light(); };
    // Fused blocks also find their tasks while they wait.
    if (previous.fused() && step.fused())
      return has_at_most(previous, 8 * sms) && has_at_most(step, 8 * sms);
    return has_at_most(previous, 4 * sms) &&
           has_at_most(step, std::ranges::all_of(step.tasks, is_light) ? 4 * sms : sms / 4);
  }

  const GraphMix& graph_;
  TaskAnalysis analysis_;
  std::vector<Estimate> estimates_;
  std::vector<std::size_t> priorities_;
  std::vector<std::size_t> by_waiters_;
  std::vector<TaskId> longest_first_;
  std::vector<Plan> plans_;
};

/// Raise it when the same graph may get other edges, operands or fusable kernels.
constexpr int current_analysis = 6;

}  // namespace

Plan plan_as_given(const GraphMix& graph) {
  Plan plan{"the graph as given", std::vector<Step>(graph.given_edges.size()), true};
  for (TaskId task = 0; task < plan.steps.size(); ++task) plan.steps[task].tasks = {task};
  deal_to_lanes(plan.steps, graph.given_edges, no_limit);
  return plan;
}

std::vector<Plan> plan_for_tuning(const GraphMix& graph, const Problem& problem) {
  std::vector<Plan> plans = propose_untuned(graph, problem);
  std::vector<Plan> others = plan_auto(problem);
  std::ranges::move(plan_by_critical_path(problem), std::back_inserter(others));
  for (Plan& plan : others) {
    // Where several launches are offered on streams, they are offered as a graph too.
    if (!plan.partition_sms.empty() || (!plan.as_graph && plan.steps.size() > 1)) continue;
    if (std::ranges::any_of(plan.steps, &Step::has_queue) || mixes_priorities(plan, problem.mix))
      continue;
    make_portable(plan, problem.mix);
    const auto same = [&](const Plan& known) { return known.runs_like(plan); };
    if (std::ranges::none_of(plans, same) &&
        adds_no_wait(plan, problem.dependencies, graph.waiters)) {
      plans.push_back(std::move(plan));
    }
  }
  return plans;
}

std::vector<Plan> plan_for_framework(const GraphMix& graph, const Problem& problem) {
  std::vector<Plan> plans = plan_by_critical_path(problem);
  std::erase_if(plans, [&](const Plan& plan) {
    return mixes_priorities(plan, problem.mix) ||
           !adds_no_wait(plan, problem.dependencies, graph.waiters);
  });
  return plans.empty() ? plan_for_tuning(graph, problem) : plans;
}

std::vector<Plan> propose_untuned(const GraphMix& graph, const Problem& problem) {
  return UntunedProposer(graph, problem).propose();
}

std::optional<Plan> plan_by_model(const GraphMix& graph, const Problem& problem) {
  const TaskAnalysis analysis(problem);
  const std::vector<std::vector<Estimate>> scenarios =
      scenarios_for(estimate_tasks(graph, analysis), analysis);
  const Plan as_given = plan_as_given(graph);
  const auto given_us = to_vector(
      scenarios, [&](const auto& scenario) { return graph_us(analysis, as_given, scenario); });

  const auto is_chain = [](const Plan& plan) {
    return std::ranges::none_of(plan.steps, [](const Step& s) { return s.lane > 0 || s.fused(); });
  };
  std::optional<Plan> best;
  for (Plan& plan : propose_untuned(graph, problem)) {
    plan.modelled_us = graph_us(analysis, plan, scenarios[0]);
    if (best && plan.modelled_us >= best->modelled_us) continue;
    const double share = is_chain(as_given) && is_chain(plan) ? least_chain_share : least_share;
    const double least_us = std::max(least_gain_us, share * *plan.modelled_us);
    bool gains = true;
    for (std::size_t i = 0; gains && i < scenarios.size(); ++i) {
      // Beside a task that turns out very long there is nothing to gain, and next to nothing to
      // lose.
      const double slack_us = 0.01 * std::max(given_us[i] - given_us[0], 0.0);
      gains = given_us[i] - graph_us(analysis, plan, scenarios[i]) + slack_us >= least_us;
    }
    if (gains) best = std::move(plan);
  }
  return best;
}

double modelled_saving_us(const GraphMix& graph, const Problem& problem, const Plan& plan) {
  const TaskAnalysis analysis(problem);
  const std::vector<Estimate> estimates =
      scenarios_for(estimate_tasks(graph, analysis), analysis).front();
  return graph_us(analysis, plan_as_given(graph), estimates) - graph_us(analysis, plan, estimates);
}

std::vector<std::string> reasons_to_keep(const GraphMix& graph, const Problem& problem) {
  const TaskAnalysis analysis(problem);
  std::vector<std::string> reasons;
  for (const Estimate& estimate : estimate_tasks(graph, analysis)) {
    const TaskId task = reasons.size();
    std::string& reason = reasons.emplace_back();
    if (!analysis[task].is_kernel() || takes_at_most(estimate, longest_fused_us)) continue;
    reason = estimate.is_known ? "it runs for long, so only tuning could show a gain"
                               : "its loops are long or end on loaded data, so only tuning could "
                                 "show a gain";
  }
  return reasons;
}

SavedPlan describe_graph_plan(const std::string& name, const GraphMix& graph, const Plan& plan) {
  SavedPlan saved = describe_plan(name, graph.mix, plan);
  saved.graph_analysis = current_analysis;
  return saved;
}

std::optional<Plan> adopt_plan(SavedPlan saved, const std::string& name, const GraphMix& graph,
                               const Problem& problem) {
  // The fingerprint covers what the analysis found, so another analysis's proves nothing.
  const bool is_outdated = saved.graph_analysis != current_analysis &&
                           saved.tasks == graph.mix.tasks.size() &&
                           saved.fingerprint != describe_plan(name, graph.mix, {}).fingerprint;
  if (!is_outdated) saved.require_fit(name, graph.mix);
  saved.plan.as_graph = true;
  if (Plan as_given = plan_as_given(graph); saved.plan.runs_like(as_given)) return as_given;
  try {
    check_plan(problem, saved.plan);
  } catch (const InputError&) {
    if (is_outdated) return std::nullopt;
    throw;
  }
  Plan plan = without_queues(saved.plan, problem.dependencies);
  if (!adds_no_wait(plan, problem.dependencies, graph.waiters)) return std::nullopt;
  return plan;
}

}  // namespace fatkernel
