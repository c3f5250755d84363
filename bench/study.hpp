// What studies are put together from.
#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "bench/experiment.hpp"

namespace fatkernel::bench {

/// A study that runs some of the built-in mixes under variants of its own. Throws std::logic_error
/// if one of them does not exist.
std::vector<Experiment> study_of(const std::string& name, const std::set<std::string>& mixes,
                                 const std::vector<Strategy>& variants);

/// One mix of a study. Its benchmarks are `study/<name>/<variant>/<mix>`, and `/<params>` if any.
Experiment study_point(const std::string& name, const std::string& mix, const std::string& params,
                       BuildMix build, std::vector<Strategy> variants,
                       std::function<void(StudySettings&)> adjust = {});

/// An `adjust` for a study whose figures all come from its follow-up, and which needs no trace.
std::function<void(StudySettings&)> followed_by(FollowUp follow_up);

/// For `StudySettings::baselines_of`.
inline Plan own_plan(const Mix& /*mix*/, const Plan& plan) { return plan; }

/// `count` tasks in a row, for one step.
std::vector<TaskId> task_run(TaskId first, std::size_t count);

Strategy one_plan(std::string name, std::function<Plan(const Problem&)> plan);
Strategy streams_up_to(std::string name, std::size_t limit);
/// The plans of `base`, with programmatic dependent launch along each lane.
Strategy with_early_starts(std::string name, decltype(Strategy::plan) base);

/// For variants that differ only in what a follow-up does with the one-stream plan. `table` pairs
/// their names with that.
template <class Table>
std::vector<Strategy> serial_variants(const Table& table) {
  std::vector<Strategy> variants;
  for (const auto& [name, value] : table) variants.push_back({name, plan_serial});
  return variants;
}

template <class Table>
auto variant_of(const Table& table, const Row& row) {
  return std::ranges::find(table, row.strategy, [](const auto& entry) { return entry.first; })
      ->second;
}

}  // namespace fatkernel::bench
