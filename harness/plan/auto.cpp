// A plan is a grouping, a staging, a block order and a layout. This tries the likely combinations,
// and keeps those that the model rates best.
#include "harness/plan/auto.hpp"

#include <algorithm>
#include <iterator>
#include <string>
#include <utility>

#include <fmt/core.h>

#include "harness/plan/chaining.hpp"
#include "harness/plan/lanes.hpp"
#include "harness/plan/sharing.hpp"
#include "harness/plan/staging.hpp"
#include "harness/plan/strategy.hpp"

namespace fatkernel {
namespace {

constexpr std::size_t max_branches = 32;

/// From fusing all that can be fused to fusing only what loses no occupancy.
std::vector<Grouping> distinct_groupings(const TaskAnalysis& analysis, Form form) {
  std::vector<Grouping> groupings;
  for (const bool large_alone : {false, true}) {
    for (const double kept_occupancy : {0.0, 0.45, 0.6, 1.0}) {
      Grouping grouping = group_tasks(analysis, {kept_occupancy, large_alone, form});
      if (std::ranges::count(groupings, grouping) == 0) groupings.push_back(std::move(grouping));
    }
  }
  return groupings;
}

/// "2 fat + 1 alone"
std::string launches(const std::vector<Step>& steps) {
  const auto fused = std::ranges::count_if(steps, &Step::fused);
  const auto alone = std::ssize(steps) - fused;
  if (fused == 0) return fmt::format("{} alone", alone);
  return alone == 0 ? fmt::format("{} fat", fused) : fmt::format("{} fat + {} alone", fused, alone);
}

class Proposer {
 public:
  Proposer(const TaskAnalysis& analysis, bool with_variants, const std::function<void(Plan)>& offer)
      : analysis_(analysis),
        dependencies_(analysis.problem.dependencies),
        with_variants_(with_variants),
        offer_(offer) {}

  /// Launches whose tasks are independent, level after level.
  void by_levels() const {
    const std::vector<TaskId> order = order_tasks(analysis_, TaskOrder::longest_blocks);
    const Stages earliest = earliest_levels(dependencies_);
    const Stages latest = latest_levels(dependencies_);
    std::vector<Grouping> groupings = distinct_groupings(analysis_, Form::grid);
    if (with_variants_) groupings.emplace_back(analysis_.size(), ungrouped);
    if (with_variants_ && analysis_.problem.costs.coarsens()) {
      // Like blocks that take turns end together.
      const std::vector<Step> steps =
          make_steps(analysis_, group_by_kind(analysis_), earliest, order, Form::grid);
      coarsened(launches(steps) + ", a kernel each", steps);
    }
    for (const Grouping& grouping : groupings) {
      lay_out("longest first", make_steps(analysis_, grouping, earliest, order, Form::grid));
      if (latest == earliest || !with_variants_) continue;
      lay_out("late levels", make_steps(analysis_, grouping, latest, order, Form::grid));
    }
  }

  /// The same, for unconnected parts of the mix side by side.
  void by_components() const {
    const std::vector<TaskId> order = order_tasks(analysis_, TaskOrder::longest_blocks);
    const Stages stages = earliest_levels(dependencies_);
    const std::size_t count = std::ranges::max(components(dependencies_)) + 1;
    for (const Grouping& grouping : distinct_groupings(analysis_, Form::grid)) {
      for (std::size_t parts = 2; parts <= std::min<std::size_t>(count / 2, 8); parts *= 2) {
        std::vector<Step> steps =
            make_steps(analysis_, split_by_components(grouping, dependencies_, parts), stages,
                       order, Form::grid);
        deal_to_lanes(steps, step_dependencies(steps, dependencies_), max_branches);
        start_early(steps, analysis_);
        const std::string name = fmt::format("{}, {} independent parts", launches(steps), parts);
        offer(name, std::move(steps), true);
      }
    }
  }

  /// Launches that keep the edges among their own tasks.
  void with_edges_inside(Form form, const char* form_name) const {
    const std::vector<Grouping> groupings = distinct_groupings(analysis_, form);
    for (const auto& [order, order_name] : {std::pair(TaskOrder::earliest_start, ""),
                                            {TaskOrder::critical_path, " by critical path"}}) {
      const std::vector<TaskId> tasks = order_tasks(analysis_, order);
      for (const Grouping& grouping : groupings) {
        std::vector<Step> steps =
            make_steps(analysis_, grouping, phases(dependencies_, grouping), tasks, form);
        if (keep_form_where_needed(steps)) {
          lay_out(std::string(form_name) + order_name, std::move(steps));
        }
      }
      if (!with_variants_) break;
    }
  }

  /// Launches of block chains, with grids for the tasks that are in none.
  void in_block_chains() const {
    constexpr std::size_t most_steps = 2'000'000;
    if (!analysis_.problem.costs.coarsens()) return;
    const std::vector<TaskId> order = order_tasks(analysis_, TaskOrder::longest_blocks);
    const Grouping sorts = group_tasks(analysis_, {.form = Form::chains});
    const Grouping grouping = group_tasks(analysis_, {0.6});
    const auto chain = [&](std::size_t most_threads) {
      return chain_tasks(analysis_, {most_threads, most_steps, sorts}, grouping, order);
    };
    std::vector<Step> steps = chain(1024);
    if (steps.empty()) return;
    offer_both_ways(launches(steps) + ", block chains", in_branches(steps));
    if (!with_variants_) return;
    for (const std::size_t threads : {128, 64, 32}) {
      std::vector<Step> cut = steps;
      if (!cut_chains(cut, analysis_, threads)) continue;
      offer_both_ways(fmt::format("{}, block chains of {} threads a piece", launches(cut), threads),
                      in_branches(cut));
    }
    // Where chains fill the GPU many times over, wide ones would leave threads idle.
    if (!coarsen_chains(steps, analysis_, 1)) return;
    const std::vector<Step> narrow = chain(256);
    for (const auto& [waves, words] : {std::pair(1, "1 wave"), {3, "3 waves"}}) {
      steps = narrow;
      if (!coarsen_chains(steps, analysis_, waves)) return;
      coarsen(steps, analysis_, waves, analysis_.problem.costs.overlaps_launches());
      for (Step& step : steps)
        step.prefetch = step.coarsening > 1 && analysis_.problem.costs.overlaps_launches();
      offer_({fmt::format("{}, block chains coarsened to {}, as a graph", launches(steps), words),
              in_branches(steps), true});
    }
  }

 private:
  [[nodiscard]] std::vector<Step> in_branches(std::vector<Step> steps) const {
    deal_to_lanes(steps, step_dependencies(steps, dependencies_), max_branches);
    start_early(steps, analysis_);
    return steps;
  }

  /// Turns steps with no edges inside into grids. False if all became grids.
  bool keep_form_where_needed(std::vector<Step>& steps) const {
    std::vector<const Step*> step_of(analysis_.size());
    bool needed = false;
    for (Step& step : steps) {
      bool has_edges = false;
      for (const TaskId task : step.tasks) {
        step_of[task] = &step;
        for (const TaskId earlier : dependencies_[task]) {
          has_edges = has_edges || step_of[earlier] == &step;
        }
      }
      if (!has_edges) step.form = Form::grid;
      needed = needed || has_edges;
    }
    return needed;
  }

  /// In the two plain layouts only, since every variant of those would crowd out other groupings.
  void coarsened(const std::string& name, const std::vector<Step>& fine) const {
    if (!with_variants_ || !analysis_.problem.costs.coarsens()) return;
    for (const auto& [waves, words] : {std::pair(1, "1 wave"), {3, "3 waves"}}) {
      for (const bool prefetch : {false, true}) {
        std::vector<Step> steps = fine;
        if (prefetch && !analysis_.problem.costs.overlaps_launches()) continue;
        if (!coarsen(steps, analysis_, waves, prefetch)) return;
        const auto offer_as = [&, label = words](const char* layout, std::vector<Step> laid_out) {
          const bool as_graph = laid_out.size() > 1;
          offer_({fmt::format("{}, coarsened to {}{}{}", name, label,
                              prefetch ? ", prefetching" : "", as_graph ? layout : ""),
                  std::move(laid_out), as_graph});
        };
        const Dependencies order = step_dependencies(steps, dependencies_);
        std::vector<Step> branches = steps;
        deal_to_lanes(branches, order, max_branches);
        start_early(branches, analysis_);
        offer_as(", branches, as a graph", std::move(branches));
        overlap_on_one_lane(steps, order, analysis_);
        offer_as(", overlapped, as a graph", std::move(steps));
      }
    }
  }

  void offer(const std::string& name, std::vector<Step> steps, bool as_graph) const {
    const char* suffix = as_graph ? ", as a graph" : "";
    if (with_variants_) offer_({name + suffix, steps, as_graph});
    if (prefetch_while_waiting(steps, analysis_)) {
      offer_({name + ", prefetching" + suffix, std::move(steps), as_graph});
    } else if (!with_variants_) {
      offer_({name + suffix, std::move(steps), as_graph});
    }
  }

  /// A few launches may be quicker on streams than as a graph.
  void offer_both_ways(const std::string& name, std::vector<Step> steps) const {
    if (steps.size() <= 4) offer(name, steps, false);
    if (steps.size() > 1 || analysis_.problem.planner.objective == Objective::wall) {
      offer(name, std::move(steps), true);
    }
  }

  void lay_out(const std::string& what, std::vector<Step> steps) const {
    const std::string name = launches(steps) + ", " + what;
    coarsened(name, steps);
    if (steps.size() == 1) {
      offer_both_ways(name, std::move(steps));
      return;
    }
    const Dependencies order = step_dependencies(steps, dependencies_);
    on_one_lane(name, steps, order);
    if (with_variants_) {
      paired(name, steps);
      confined(name, steps);
    }
    deal_to_lanes(steps, order, max_branches);
    if (std::ranges::any_of(steps, &Step::lane)) as_branches(name, std::move(steps));
  }

  void on_one_lane(const std::string& name, std::vector<Step> steps,
                   const Dependencies& order) const {
    overlap_on_one_lane(steps, order, analysis_);
    const auto any = [&](Start start) {
      return std::ranges::count(steps, start, &Step::start) > 0;
    };
    if (!any(Start::beside) && !any(Start::early)) {
      offer_both_ways(name, std::move(steps));
      return;
    }
    if (with_variants_ && any(Start::beside)) offer_spread(name + ", overlapped", steps, true);
    if (with_variants_) offer(name + ", overlapped", steps, true);
    const bool aligned = align_carve_outs(steps, analysis_);
    offer_both_ways(name + (aligned ? ", overlapped, one carve-out" : ", overlapped"),
                    std::move(steps));
  }

  void as_branches(const std::string& name, std::vector<Step> steps) const {
    start_early(steps, analysis_);
    if (with_variants_) offer(name + ", branches", steps, true);
    const bool favoured = favour_long_blocks(steps, analysis_);
    for (const bool exclusive : {false, true}) {
      if (with_variants_ && favoured) offer_spread(name + ", branches", steps, exclusive);
    }
    const bool aligned = align_carve_outs(steps, analysis_);
    if (favoured || aligned || !with_variants_) offer(name + ", tuned branches", steps, true);
  }

  void offer_spread(const std::string& name, std::vector<Step> steps, bool exclusive) const {
    if (!spread_long_blocks(steps, analysis_, exclusive)) return;
    if (!exclusive) align_carve_outs(steps, analysis_);
    offer(name + (exclusive ? ", own SMs" : ", spread"), std::move(steps), true);
  }

  void confined(const std::string& name, const std::vector<Step>& steps) const {
    constexpr std::size_t most_steps = 8;  // Green contexts have no graph to hide launches in.
    if (steps.size() > most_steps) return;
    for (const double scale : {0.7, 1.0, 1.4}) {
      Plan plan{"", steps};
      if (!confine_memory_work(plan, analysis_, scale)) return;
      plan.summary = fmt::format("{}, memory work on {} SMs", name, plan.partition_sms.front());
      offer_(std::move(plan));
    }
  }

  void paired(const std::string& name, const std::vector<Step>& unpaired) const {
    for (const double blocks_per_sm : {0.5, 1.0, 2.0}) {
      std::vector<Step> steps = unpaired;
      if (!pair_memory_with_compute(steps, analysis_, blocks_per_sm)) return;
      align_carve_outs(steps, analysis_);
      const Dependencies order = step_dependencies(steps, dependencies_);
      if (analysis_.problem.costs.overlaps_launches()) {
        overlap_on_one_lane(steps, order, analysis_);
      } else {
        deal_to_lanes(steps, order, max_branches);
      }
      offer(fmt::format("{}, paired at {} an SM", name, blocks_per_sm), std::move(steps), true);
    }
  }

  const TaskAnalysis& analysis_;
  const Dependencies& dependencies_;
  bool with_variants_;
  const std::function<void(Plan)>& offer_;
};

constexpr std::size_t shortlist_size = 40;
/// The model may be wrong by this much, so a plan within it of the best is worth timing.
constexpr double model_error = 1.6;

/// The plans that the model rates best, best first.
class Shortlist {
 public:
  Shortlist(const TaskAnalysis& analysis, std::size_t size) : analysis_(analysis), size_(size) {}

  void consider(Plan plan) {
    plan.modelled_us = modelled_us(analysis_, plan);
    if (std::ranges::any_of(plans_, [&](const Plan& known) { return known.runs_like(plan); }))
      return;
    const auto place = std::ranges::upper_bound(plans_, plan.modelled_us, {}, &Plan::modelled_us);
    plans_.insert(place, std::move(plan));
    const double limit_us = model_error * *plans_.front().modelled_us;
    while (plans_.size() > size_ || *plans_.back().modelled_us > limit_us) plans_.pop_back();
  }

  std::vector<Plan> take() { return std::move(plans_); }

 private:
  const TaskAnalysis& analysis_;
  std::size_t size_;
  std::vector<Plan> plans_;
};

template <class Take>
void for_each_fixed_plan(const Problem& problem, Take take) {
  for (const Strategy& strategy : fixed_strategies()) {
    if (!strategy.obstacle_to(problem).empty()) continue;
    for (Plan& plan : strategy.plan(problem)) {
      plan.summary = strategy.name + ": " + plan.summary;
      take(std::move(plan));
    }
  }
}

}  // namespace

void propose_plans(const TaskAnalysis& analysis, bool with_variants,
                   const std::function<void(Plan)>& offer) {
  if (analysis.size() == 0) return;
  const Proposer proposer(analysis, with_variants, offer);
  proposer.by_levels();
  if (std::ranges::all_of(analysis.problem.dependencies, &std::vector<TaskId>::empty)) return;
  proposer.in_block_chains();
  proposer.with_edges_inside(Form::tickets, "work queue");
  if (!with_variants) return;
  proposer.by_components();
  proposer.with_edges_inside(Form::resident, "persistent");
}

std::vector<Plan> plan_auto(const Problem& problem) {
  const TaskAnalysis analysis(problem);
  const bool tuned = problem.planner.tune_seconds > 0;
  Shortlist shortlist(analysis, tuned ? shortlist_size : 1);
  // The model is too rough to choose between these and the others.
  Shortlist coarsened(analysis, shortlist_size);
  Shortlist chained(analysis, shortlist_size);
  std::vector<Plan> plans;
  for_each_fixed_plan(problem, [&](Plan plan) {
    if (tuned) {
      plans.push_back(std::move(plan));
    } else if (plan.partition_sms.empty()) {  // The model does not know what a partition costs.
      shortlist.consider(std::move(plan));
    }
  });
  propose_plans(analysis, tuned, [&](Plan plan) {
    const auto same = [&](const Plan& fixed) { return fixed.runs_like(plan); };
    const auto unsafe = [&](const Step& step) { return analysis.is_wrongly_confined(step); };
    if (std::ranges::any_of(plans, same) || std::ranges::any_of(plan.steps, unsafe)) return;
    const bool coarse =
        std::ranges::any_of(plan.steps, [](const Step& s) { return s.coarsening > 1; });
    const bool has_chains = tuned && std::ranges::count(plan.steps, Form::chains, &Step::form) > 0;
    (has_chains ? chained : coarse ? coarsened : shortlist).consider(std::move(plan));
  });
  const auto first_own = std::ssize(plans);
  for (Shortlist* list : {&shortlist, &coarsened, &chained})
    std::ranges::move(list->take(), std::back_inserter(plans));
  std::ranges::stable_sort(plans.begin() + first_own, plans.end(), {}, &Plan::modelled_us);
  return plans;
}

}  // namespace fatkernel
