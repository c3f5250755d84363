#include "harness/measure/step_clock.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "harness/gpu/probes.hpp"

namespace fatkernel {

StepClock::StepClock(const Mix& mix, const Plan& plan) : mix_(mix), plan_(plan) {
  const auto new_event = [&] {
    return owned_events_.emplace_back(make_event(cudaEventDefault)).get();
  };
  for (const Step& step : plan.steps) {
    step_events_.push_back(step.is_kernel(mix) ? StepEvents()
                                               : StepEvents{new_event(), new_event()});
  }
}

void StepClock::start(cudaStream_t stream) const {
  launch_stamp(reinterpret_cast<std::uint64_t*>(start_ns_.get()), stream);
  record(start_, stream);
}

std::uint64_t StepClock::ns_until(cudaEvent_t event) const {
  return std::llround(1000 * std::max(elapsed_us(start_.get(), event), 0.0));
}

Timeline StepClock::read(std::span<const BlockRecord> records, cudaStream_t stream) const {
  std::uint64_t origin_ns = 0;
  download(reinterpret_cast<const std::uint64_t*>(start_ns_.get()), std::span(&origin_ns, 1),
           stream);
  std::vector<std::span<const BlockRecord>> blocks_of;
  for (const Task& task : mix_.tasks) {
    blocks_of.push_back(records.first(task.blocks()));
    records = records.subspan(task.blocks());
  }
  Timeline timeline;
  for (StepId id = 0; id < plan_.steps.size(); ++id) {
    const Step& step = plan_.steps[id];
    const Task& first = mix_.tasks[step.tasks.front()];
    StepSpan& span =
        timeline.emplace_back(first.name, step.tasks.size(), activity_of(mix_, first), step.lane);
    if (span.activity != Activity::kernel) {
      span.ready_ns = span.start_ns = ns_until(step_events_[id].ready);
      span.end_ns = std::max(ns_until(step_events_[id].end), span.start_ns);
      continue;
    }
    span.start_ns = std::numeric_limits<std::uint64_t>::max();
    for (const TaskId task : step.tasks) {
      for (const BlockRecord& block : blocks_of[task]) {
        span.start_ns = std::min<std::uint64_t>(span.start_ns, block.start_ns - origin_ns);
        span.end_ns = std::max<std::uint64_t>(span.end_ns, block.end_ns - origin_ns);
      }
    }
    span.ready_ns = span.start_ns;
  }
  infer_copy_starts(timeline);
  return timeline;
}

}  // namespace fatkernel
