#include "harness/plan/check.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <string>

#include <fmt/core.h>

#include "harness/model/errors.hpp"
#include "harness/model/partitions.hpp"
#include "harness/plan/grouping.hpp"

namespace fatkernel {
namespace {

class Checker {
 public:
  Checker(const Problem& problem, const Plan& plan)
      : survey_(problem), plan_(plan), step_of_(survey_.size(), no_limit) {}

  void check() {
    share_out(plan_.partition_sms, survey_.problem.device);
    if (plan_.as_graph && !plan_.partition_sms.empty()) {
      throw InputError("a plan with partitions cannot be a graph");
    }
    for (id_ = 0; id_ < plan_.steps.size(); ++id_) {
      const Step& step = plan_.steps[id_];
      require(!step.tasks.empty(), "it has no tasks");
      for (const TaskId task : step.tasks) {
        if (task >= survey_.size()) fail(fmt::format("the mix has no task {}", task));
      }
      check_launch(step);
      check_place(step);
      check_edges(step);
    }
    const auto missing = std::ranges::find(step_of_, no_limit);
    if (missing != step_of_.end())
      throw InputError("no step runs " + name(missing - step_of_.begin()));
  }

 private:
  struct Lane {
    StepId last = no_limit;
    StepId first_running = 0;              // The steps before this one have ended when `last` runs.
    std::map<std::size_t, StepId> waited;  // The latest step of each other lane that has ended.
  };

  [[noreturn]] void fail(const std::string& fault) const {
    throw InputError(fmt::format("step {}: {}", id_, fault));
  }
  void require(bool holds, const char* fault) const {
    if (!holds) fail(fault);
  }
  [[nodiscard]] std::string name(TaskId task) const {
    return "task " + survey_.problem.mix.tasks[task].name;
  }

  void check_launch(const Step& step) const {
    require(step.form == Form::resident || step.resident_blocks == 0,
            "it counts resident blocks, but its form has none");
    require(step.carve_out_pct.value_or(0) <= 100, "its carve-out is over 100%");
    if (!std::ranges::all_of(step.tasks, [&](TaskId t) { return survey_[t].is_kernel(); })) {
      require(!step.fused(), "a library call cannot be fused");
      return;
    }
    const std::vector<KindId> kinds = survey_.kinds_of(step.tasks);
    if (step.fused()) {
      if (const std::string why = refusal(survey_, kinds, step.form); !why.empty()) fail(why);
      std::size_t blocks = 0;
      for (const TaskId task : step.tasks) blocks += survey_[task].blocks;
      require(blocks <= max_launch_blocks, "it has more blocks than one launch may");
    }
    require(survey_.footprint(step).occupancy > 0, "its blocks do not fit on an SM of this GPU");
  }

  void check_place(const Step& step) {
    Lane& lane = lanes_[step.lane];
    const Step* previous = lane.last == no_limit ? nullptr : &plan_.steps[lane.last];
    require(!step.partition || *step.partition < plan_.partition_sms.size(),
            "its partition does not exist");
    require(previous == nullptr || previous->partition == step.partition,
            "its lane is in another partition");
    if (step.start != Start::after_end) {
      require(
          previous != nullptr && survey_[previous->tasks.front()].is_kernel() && step.after.empty(),
          "only a step that waits for nothing but a kernel on its own lane can overlap it");
      require(survey_.may_start_early(step), "its kernels cannot overlap a launch on this GPU");
    }
    std::set<std::size_t> other_lanes;
    for (const StepId earlier : step.after) {
      require(earlier < id_, "it waits for a step that does not come before it");
      const std::size_t other = plan_.steps[earlier].lane;
      require(other != step.lane && other_lanes.insert(other).second,
              "`after` may name one step of each other lane");
      lane.waited[other] = std::max(lane.waited[other], earlier);
    }
    if (step.start != Start::beside) lane.first_running = id_;
    lane.last = id_;
  }

  void check_edges(const Step& step) {
    const Lane& lane = lanes_[step.lane];
    const auto has_ended = [&](StepId earlier) {
      if (earlier == no_limit) return false;
      if (earlier == id_) return step.form != Form::grid;
      const std::size_t other = plan_.steps[earlier].lane;
      if (other == step.lane) return earlier < lane.first_running;
      return lane.waited.contains(other) && lane.waited.at(other) >= earlier;
    };
    for (const TaskId task : step.tasks) {
      if (step_of_[task] != no_limit) fail(name(task) + " runs twice");
      for (const TaskId earlier : survey_.problem.dependencies[task]) {
        if (has_ended(step_of_[earlier])) continue;
        fail(fmt::format("{} does not wait for {}", name(task), name(earlier)));
      }
      step_of_[task] = id_;
    }
  }

  Survey survey_;
  const Plan& plan_;
  std::vector<StepId> step_of_;
  std::map<std::size_t, Lane> lanes_;
  StepId id_ = 0;
};

}  // namespace

void check_plan(const Problem& problem, const Plan& plan) { Checker(problem, plan).check(); }

}  // namespace fatkernel
