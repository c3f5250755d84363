#include "bench/study.hpp"

#include <numeric>
#include <stdexcept>

#include "harness/model/errors.hpp"
#include "harness/plan/lanes.hpp"

namespace fatkernel::bench {

std::vector<Experiment> study_of(const std::string& name, const std::set<std::string>& mixes,
                                 const std::vector<Strategy>& variants) {
  std::vector<Experiment> study;
  for (const Experiment& mix : mix_experiments()) {
    if (!mixes.contains(mix.mix)) continue;
    study.emplace_back(study_point(name, mix.mix, "", mix.build, variants)).code = mix.code;
  }
  if (study.size() != mixes.size()) {
    throw std::logic_error("the study " + name + " names a mix that does not exist");
  }
  return study;
}

Experiment study_point(const std::string& name, const std::string& mix, const std::string& params,
                       BuildMix build, std::vector<Strategy> variants,
                       std::function<void(StudySettings&)> adjust) {
  return {.prefix = "study/" + name,
          .suffix = "/" + mix + (params.empty() ? "" : "/") + params,
          .table = name,
          .mix = mix,
          .params = params,
          .build = std::move(build),
          .strategies = std::move(variants),
          .adjust = std::move(adjust)};
}

std::function<void(StudySettings&)> followed_by(FollowUp follow_up) {
  return [follow_up = std::move(follow_up)](StudySettings& settings) {
    settings.traced = false;
    settings.follow_up = follow_up;
  };
}

std::vector<TaskId> task_run(TaskId first, std::size_t count) {
  std::vector<TaskId> tasks(count);
  std::iota(tasks.begin(), tasks.end(), first);
  return tasks;
}

Strategy one_plan(std::string name, std::function<Plan(const Problem&)> plan) {
  return {std::move(name),
          [plan = std::move(plan)](const Problem& problem) { return std::vector{plan(problem)}; }};
}

Strategy streams_up_to(std::string name, std::size_t limit) {
  return {std::move(name), [limit](Problem problem) {
            problem.planner.max_streams = limit;
            return plan_streams(problem);
          }};
}

Strategy with_early_starts(std::string name, decltype(Strategy::plan) base) {
  return {std::move(name), [base = std::move(base)](const Problem& problem) {
            if (!problem.costs.overlaps_launches()) {
              throw UnsupportedError("programmatic dependent launch needs sm_90");
            }
            const TaskAnalysis analysis(problem);
            std::vector<Plan> plans = base(problem);
            for (Plan& plan : plans) start_early(plan.steps, analysis);
            return plans;
          }};
}

}  // namespace fatkernel::bench
