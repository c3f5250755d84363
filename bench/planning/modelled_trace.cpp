#include "bench/planning/modelled_trace.hpp"

#include <algorithm>
#include <cstdint>
#include <map>
#include <utility>
#include <vector>

namespace fatkernel::bench {
namespace {

constexpr std::uint64_t work_ns = 2000;  // Of a block or a copy.
constexpr std::uint64_t gap_ns = 1000;   // Before each step.

class TraceModel {
 public:
  explicit TraceModel(const Problem& problem)
      : problem_(problem),
        sm_free_ns_(problem.device.sm_count),
        task_end_ns_(problem.mix.tasks.size()),
        blocks_(problem.mix.tasks.size()) {}

  void run(const Step& step) {
    std::uint64_t ready_ns = lane_free_ns_[step.lane] + gap_ns;
    for (const StepId earlier : step.after) ready_ns = std::max(ready_ns, steps_[earlier].end_ns);
    std::uint64_t end_ns = ready_ns + work_ns;
    for (const TaskId task : step.tasks) end_ns = std::max(end_ns, run_task(task, ready_ns));
    lane_free_ns_[step.lane] = end_ns;
    const Task& first = problem_.mix.tasks[step.tasks.front()];
    steps_.push_back({first.name, step.tasks.size(), activity_of(problem_.mix, first), step.lane,
                      ready_ns, ready_ns, end_ns});
  }

  Trace finish() && {
    const std::vector<Task>& tasks = problem_.mix.tasks;
    Trace trace{problem_.device.sm_count, std::move(kernels_), {}};
    for (TaskId id = 0; id < tasks.size(); ++id) {
      if (!blocks_[id].empty()) trace.tasks.push_back({tasks[id].name, std::move(blocks_[id])});
    }
    if (std::ranges::any_of(tasks, &Task::is_copy)) trace.timeline = std::move(steps_);
    return trace;
  }

 private:
  std::uint64_t run_task(TaskId id, std::uint64_t ready_ns) {
    for (const TaskId earlier : problem_.dependencies[id]) {
      ready_ns = std::max(ready_ns, task_end_ns_[earlier]);
    }
    task_end_ns_[id] = ready_ns + work_ns;
    const Task& task = problem_.mix.tasks[id];
    for (std::size_t block = 0; block < task.blocks(); ++block) {
      const std::size_t sm = next_sm_++ % sm_free_ns_.size();
      const std::uint64_t start_ns = std::max(ready_ns, sm_free_ns_[sm]);
      sm_free_ns_[sm] = start_ns + work_ns;
      blocks_[id].push_back({kernel_of(task), sm, start_ns, sm_free_ns_[sm]});
      task_end_ns_[id] = std::max(task_end_ns_[id], sm_free_ns_[sm]);
    }
    return task_end_ns_[id];
  }

  std::size_t kernel_of(const Task& task) {
    const std::size_t index = std::ranges::find(kernels_, task.launch()->kernel) - kernels_.begin();
    if (index == kernels_.size()) kernels_.push_back(task.launch()->kernel);
    return index;
  }

  const Problem& problem_;
  std::vector<std::uint64_t> sm_free_ns_;
  std::vector<std::uint64_t> task_end_ns_;
  std::map<std::size_t, std::uint64_t> lane_free_ns_;
  std::size_t next_sm_ = 0;
  std::vector<std::string> kernels_;
  std::vector<std::vector<Interval>> blocks_;
  Timeline steps_;
};

}  // namespace

Trace modelled_trace(const Problem& problem, const Plan& plan) {
  TraceModel model(problem);
  for (const Step& step : plan.steps) model.run(step);
  return std::move(model).finish();
}

}  // namespace fatkernel::bench
