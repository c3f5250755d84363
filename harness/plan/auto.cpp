#include <algorithm>
#include <iterator>
#include <utility>

#include "harness/plan/cost_model.hpp"
#include "harness/plan/proposals.hpp"
#include "harness/plan/strategy.hpp"

namespace fatkernel {
namespace {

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

std::vector<Plan> plan_auto(const Problem& problem) {
  const TaskAnalysis analysis(problem);
  const bool tuned = problem.planner.tune_seconds > 0;
  Shortlist shortlist(analysis, tuned ? shortlist_size : 1);
  // The model is too rough to choose between these and the others.
  Shortlist coarsened(analysis, shortlist_size);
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
    (coarse ? coarsened : shortlist).consider(std::move(plan));
  });
  const auto first_own = std::ssize(plans);
  for (Shortlist* list : {&shortlist, &coarsened})
    std::ranges::move(list->take(), std::back_inserter(plans));
  std::ranges::stable_sort(plans.begin() + first_own, plans.end(), {}, &Plan::modelled_us);
  return plans;
}

}  // namespace fatkernel
