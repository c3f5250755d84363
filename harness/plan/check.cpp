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

void require(bool holds, const char* fault) {
  if (!holds) throw InputError(fault);
}

/// Calls `check(id)` for each step, and puts the step's number in its errors.
template <class Check>
void check_steps(const Plan& plan, Check check) {
  for (StepId id = 0; id < plan.steps.size(); ++id) {
    try {
      check(id);
    } catch (const InputError& error) {
      throw InputError(fmt::format("step {}: {}", id, error.what()));
    }
  }
}

class OrderChecker {
 public:
  OrderChecker(const Mix& mix, const Dependencies& dependencies, const Plan& plan)
      : mix_(mix), dependencies_(dependencies), plan_(plan), step_of_(mix.tasks.size(), no_limit) {}

  void check() {
    require(!plan_.as_graph || plan_.partition_sms.empty(),
            "a plan with partitions cannot be a graph");
    check_steps(plan_, [&](StepId id) {
      check_settings(plan_.steps[id]);
      check_place(id);
      check_edges(id);
    });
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

  [[nodiscard]] std::string name(TaskId task) const { return "task " + mix_.tasks[task].name; }

  void check_settings(const Step& step) const {
    require(!step.tasks.empty(), "it has no tasks");
    for (const TaskId task : step.tasks) {
      if (task >= mix_.tasks.size()) throw InputError(fmt::format("the mix has no task {}", task));
      require(
          mix_.tasks[task].rewritable() != nullptr || mix_.tasks[task].is_copy() || !step.fused(),
          "a library call, a fill or work that must run as given cannot be fused");
      require(mix_.tasks[task].is_copy() == mix_.tasks[step.tasks.front()].is_copy(),
              "it has both copies and kernels");
    }
    require(step.form == Form::grid || step.is_rewritable(mix_),
            "only kernels can be in a work queue or a block chain");
    require(step.width == 1 ||
                (step.form == Form::chains && step.width > 1 && step.width <= max_chain_width),
            "only block chains can have a width other than 1, and theirs is from 1 to 15");
    require(step.piece_threads % 32 == 0 && (step.piece_threads == 0 || step.form == Form::chains),
            "only block chains can cut blocks into pieces, and those are whole warps");
    require(!step.blocking || !plan_.as_graph, "the host cannot wait for a step of a graph");
    require(step.form == Form::resident || step.resident_blocks == 0,
            "it has `resident_blocks`, but is no persistent kernel");
    require(step.coarsening == 1 ||
                (step.coarsening > 1 && !step.has_queue() && step.is_rewritable(mix_)),
            "only a grid of kernels or block chains can have a coarsening other than 1, and none "
            "can have 0");
    require(step.carve_out_pct.value_or(0) <= 100, "its carve-out is over 100%");
    require(!step.partition || *step.partition < plan_.partition_sms.size(),
            "its partition does not exist");
  }

  /// A step that starts early needs no help from a graph's kernel: that releases it by ending.
  [[nodiscard]] bool may_overlap(const Step& previous, const Step& step) const {
    if (previous.is_rewritable(mix_) && step.is_rewritable(mix_)) return true;
    const Task& earlier = mix_.tasks[previous.tasks.front()];
    return step.start == Start::early && plan_.as_graph && earlier.launch() != nullptr &&
           earlier.graph_node != nullptr &&
           (step.is_rewritable(mix_) ||
            mix_.tasks[step.tasks.front()].own_wait == OwnWait::for_any);
  }

  void check_place(StepId id) {
    const Step& step = plan_.steps[id];
    Lane& lane = lanes_[step.lane];
    const Step* previous = lane.last == no_limit ? nullptr : &plan_.steps[lane.last];
    require(previous == nullptr || previous->partition == step.partition,
            "its stream is in another partition");
    if (step.start != Start::after_end) {
      require(previous != nullptr && may_overlap(*previous, step) && step.after.empty(),
              "only a kernel that waits for nothing but a kernel on its own stream or branch can "
              "use programmatic dependent launch");
      require(step.start == Start::early || plan_.steps[lane.last].start != Start::early,
              "it cannot run beside a step whose `start` is `early`");
    }
    std::set<std::size_t> other_lanes;
    for (const StepId earlier : step.after) {
      require(earlier < id, "it waits for a step that does not come before it");
      const std::size_t other = plan_.steps[earlier].lane;
      require(other != step.lane && other_lanes.insert(other).second,
              "`after` may name one step of each other stream or branch");
      lane.waited[other] = std::max(lane.waited[other], earlier);
    }
    if (step.start != Start::beside) lane.first_running = id;
    lane.last = id;
  }

  void check_edges(StepId id) {
    const Step& step = plan_.steps[id];
    const Lane& lane = lanes_[step.lane];
    const auto has_ended = [&](StepId earlier) {
      if (earlier == no_limit) return false;
      if (earlier == id) return step.form != Form::grid;
      const std::size_t other = plan_.steps[earlier].lane;
      if (other == step.lane) return earlier < lane.first_running;
      return lane.waited.contains(other) && lane.waited.at(other) >= earlier;
    };
    for (const TaskId task : step.tasks) {
      if (step_of_[task] != no_limit) throw InputError(name(task) + " runs twice");
      for (const TaskId earlier : dependencies_[task]) {
        if (has_ended(step_of_[earlier])) continue;
        throw InputError(fmt::format("{} does not wait for {}", name(task), name(earlier)));
      }
      step_of_[task] = id;
    }
  }

  const Mix& mix_;
  const Dependencies& dependencies_;
  const Plan& plan_;
  std::vector<StepId> step_of_;
  std::map<std::size_t, Lane> lanes_;
};

/// Any such tasks run right as block chains, however wide those turn out.
void check_chains(const TaskAnalysis& analysis, const Step& step) {
  const Problem& problem = analysis.problem;
  require(problem.costs.coarsens(), "only kernels that are spliced from PTX can be chained");
  std::size_t blocks = 0;
  for (const TaskId task : step.tasks) {
    const KernelLaunch& launch = *problem.mix.tasks[task].launch();
    blocks += launch.grid.volume() * pieces_in(launch.block.volume(), step.piece_threads);
    if (accesses_for_chains(problem.mix, task, problem.costs)) continue;
    throw InputError(fmt::format("task {} cannot be in a block chain, since it keeps all its edges",
                                 problem.mix.tasks[task].name));
  }
  require(analysis.may_cut(step, step.piece_threads),
          "a block whose threads cooperate cannot be cut into pieces");
  require(blocks <= max_chained_blocks && step.tasks.size() <= max_chained_tasks,
          "it has more blocks or tasks than a launch of block chains may");
}

void check_limits(const TaskAnalysis& analysis, const Step& step) {
  if (!analysis[step.tasks.front()].is_kernel()) return;
  if (step.form == Form::chains) check_chains(analysis, step);
  if (step.fused()) {
    const std::string why = refusal(analysis, analysis.kinds_of(step.tasks), step.form);
    require(why.empty(), why.c_str());
    std::size_t blocks = 0;
    for (const TaskId task : step.tasks) blocks += analysis[task].blocks;
    require(blocks <= max_launch_blocks, "it has more blocks than one launch may");
  }
  require(step.coarsening == 1 || analysis.problem.costs.coarsens(),
          "only kernels that are spliced from PTX can be coarsened");
  require(!analysis.is_wrongly_confined(step),
          "its blocks wait for each other, so it cannot have a partition, padding or a carve-out");
  require(analysis.resources(step).occupancy > 0, "its blocks do not fit on an SM of this GPU");
  require(step.start == Start::after_end || analysis.may_start_early(step),
          "its kernels cannot overlap a launch on this GPU");
}

}  // namespace

void check_order(const Mix& mix, const Dependencies& dependencies, const Plan& plan) {
  OrderChecker(mix, dependencies, plan).check();
}

void check_plan(const Problem& problem, const Plan& plan) {
  check_order(problem.mix, problem.dependencies, plan);
  share_out(plan.partition_sms, problem.device);
  const TaskAnalysis analysis(problem);
  check_steps(plan, [&](StepId id) { check_limits(analysis, plan.steps[id]); });
}

}  // namespace fatkernel
