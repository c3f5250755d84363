#include "harness/diagnose/schedule.hpp"

#include <algorithm>
#include <limits>
#include <set>

namespace fatkernel {
namespace {

constexpr double never_us = std::numeric_limits<double>::infinity();
constexpr Span nothing{.start_us = never_us};

double to_us(std::uint64_t ns) { return static_cast<double>(ns) / 1000; }

void extend(Span& span, const Span& part) {
  span.start_us = std::min(span.start_us, part.start_us);
  span.last_start_us = std::max(span.last_start_us, part.last_start_us);
  span.end_us = std::max(span.end_us, part.end_us);
  span.blocks += part.blocks;
}

/// What to add to a block's times to put them on the timeline's clock.
double find_shift_us(const Trace& trace) {
  double first_step_us = never_us;
  for (const StepSpan& step : trace.timeline) {
    if (step.activity != Activity::kernel) continue;
    first_step_us = std::min(first_step_us, to_us(step.start_ns));
  }
  if (first_step_us == never_us) return 0;
  double first_block_us = never_us;
  for (const TracedTask& task : trace.tasks) {
    for (const Interval& block : task.blocks) {
      first_block_us = std::min(first_block_us, to_us(block.start_ns));
    }
  }
  return first_step_us - first_block_us;
}

}  // namespace

Schedule::Schedule(const RunFacts& facts, const Trace& trace)
    : tasks(facts.tasks.size(), nothing),
      steps(facts.steps.size(), nothing),
      step_of(facts.tasks.size()),
      traced(facts.tasks.size(), nullptr),
      shift_us_(find_shift_us(trace)) {
  std::set<std::size_t> used_lanes;
  for (const KnownStep& step : facts.steps) used_lanes.insert(step.lane);
  lanes = used_lanes.size();

  std::size_t kernels = 0;
  for (TaskId id = 0; id < tasks.size(); ++id) {
    if (!facts.tasks[id].is_kernel()) continue;
    traced[id] = &trace.tasks.at(kernels++);
    for (const Interval& block : traced[id]->blocks) {
      const double start_us = us_of(block.start_ns);
      extend(tasks[id], {0, start_us, start_us, us_of(block.end_ns), 1});
    }
  }
  for (StepId id = 0; id < steps.size(); ++id) {
    if (facts.steps[id].is_launch()) {
      for (const TaskId task : facts.steps[id].tasks) extend(steps[id], tasks[task]);
    } else if (trace.timeline.empty()) {
      steps[id].seen = false;
    } else {  // From when it was ready, since only that is measured.
      const double ready_us = to_us(trace.timeline.at(id).ready_ns);
      steps[id] = {0, ready_us, ready_us, to_us(trace.timeline[id].end_ns)};
    }
    end_us = std::max(end_us, steps[id].end_us);
  }
  bound_unseen_steps(facts);

  for (StepId id = 0; id < steps.size(); ++id) {
    const KnownStep& step = facts.steps[id];
    double& ready_us = steps[id].ready_us;
    for (const StepId other : step.after) ready_us = std::max(ready_us, steps[other].end_us);
    for (const StepId other : step.beside)
      ready_us = std::max(ready_us, steps[other].last_start_us);
    for (const TaskId task : step.tasks) {
      step_of[task] = id;
      if (!step.is_launch()) tasks[task] = steps[id];
    }
  }
  for (TaskId id = 0; id < tasks.size(); ++id) {
    tasks[id].ready_us = 0;
    for (const TaskId earlier : facts.tasks[id].needs) {
      tasks[id].ready_us = std::max(tasks[id].ready_us, tasks[earlier].end_us);
    }
  }
}

void Schedule::bound_unseen_steps(const RunFacts& facts) {
  for (StepId id = 0; id < steps.size(); ++id) {
    if (steps[id].seen) continue;
    steps[id] = {.end_us = end_us, .seen = false};
    for (const StepId earlier : facts.steps[id].after) {
      const Span& other = steps[earlier];
      steps[id].start_us = std::max(steps[id].start_us, other.seen ? other.end_us : other.start_us);
    }
  }
  for (StepId id = steps.size(); id-- > 0;) {
    const double limit_us = steps[id].seen ? steps[id].start_us : steps[id].end_us;
    for (const StepId earlier : facts.steps[id].after) {
      if (!steps[earlier].seen) steps[earlier].end_us = std::min(steps[earlier].end_us, limit_us);
    }
  }
  for (StepId id = 0; id < steps.size(); ++id) {
    if (steps[id].seen) continue;
    const KnownTask& task = facts.tasks[facts.steps[id].tasks.front()];
    double us = 0;
    for (const StepId earlier : facts.steps[id].after) us = std::max(us, steps[earlier].end_us);
    // An event takes no time, so a gap is not its own.
    if (task.is_event()) steps[id] = {us, us, us, us};
    if (task.alone_us > 0) steps[id].end_us = std::min(steps[id].end_us, us + task.alone_us);
  }
}

}  // namespace fatkernel
