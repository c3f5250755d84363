#include "harness/measure/tracer.hpp"

#include <algorithm>
#include <cmath>
#include <deque>
#include <limits>
#include <map>
#include <span>
#include <utility>
#include <vector>

#include <fmt/core.h>

#include "harness/measure/watchdog.hpp"
#include "harness/model/errors.hpp"
#include "harness/model/trace.hpp"
#include "harness/runtime/executor.hpp"
#include "harness/runtime/graph_launches_only.hpp"
#include "harness/runtime/probes.hpp"

namespace fatkernel {
namespace {

/// Reads when each step of a traced run took place: a kernel from its blocks' records, and anything
/// else from two events around it. The arguments must outlive it.
class StepClock {
 public:
  StepClock(const Mix& mix, const Plan& plan);

  /// For `prepare`.
  [[nodiscard]] const std::vector<cudaEvent_t>& events() const { return step_events_; }

  /// Queues the start of a run.
  void start(cudaStream_t stream) const;

  /// After a run has ended. `records` has one per block, in task order.
  [[nodiscard]] Timeline read(std::span<const BlockRecord> records, cudaStream_t stream) const;

 private:
  [[nodiscard]] std::uint64_t ns_until(cudaEvent_t event) const;

  const Mix& mix_;
  const Plan& plan_;
  // Events and blocks read different clocks. These two readings of one moment tie them together,
  // to within the microsecond or two that the end of a kernel takes to reach an event.
  DeviceMemory start_ns_ = allocate(sizeof(std::uint64_t));
  Event start_ = make_event(cudaEventDefault);
  std::vector<Event> owned_events_;
  std::vector<cudaEvent_t> step_events_;
};

StepClock::StepClock(const Mix& mix, const Plan& plan) : mix_(mix), plan_(plan) {
  const auto new_event = [&] {
    return owned_events_.emplace_back(make_event(cudaEventDefault)).get();
  };
  for (const Step& step : plan.steps) {
    for (int side = 0; side < 2; ++side) {
      step_events_.push_back(step.is_rewritable(mix) ? nullptr : new_event());
    }
  }
}

void StepClock::start(cudaStream_t stream) const {
  launch_stamp(reinterpret_cast<std::uint64_t*>(start_ns_.get()), stream);
  record_event(start_, stream);
}

std::uint64_t StepClock::ns_until(cudaEvent_t event) const {
  return std::llround(1000 * std::max(elapsed_us(start_.get(), event), 0.0));
}

Timeline StepClock::read(std::span<const BlockRecord> records, cudaStream_t stream) const {
  std::uint64_t origin_ns = 0;
  download(reinterpret_cast<const std::uint64_t*>(start_ns_.get()), std::span(&origin_ns, 1),
           stream);
  std::vector<std::span<const BlockRecord>> blocks_of;
  for (const std::size_t blocks : traced_blocks(mix_, plan_)) {
    blocks_of.push_back(records.first(blocks));
    records = records.subspan(blocks);
  }
  Timeline timeline;
  for (StepId id = 0; id < plan_.steps.size(); ++id) {
    const Step& step = plan_.steps[id];
    const Task& first = mix_.tasks[step.tasks.front()];
    StepSpan& span =
        timeline.emplace_back(first.name, step.tasks.size(), activity_of(mix_, first), step.lane);
    if (span.activity != Activity::kernel) {
      span.ready_ns = span.start_ns = ns_until(step_events_[2 * id]);
      span.end_ns = std::max(ns_until(step_events_[(2 * id) + 1]), span.start_ns);
      continue;
    }
    span.start_ns = std::numeric_limits<std::uint64_t>::max();
    for (const TaskId task : step.tasks) {
      for (const BlockRecord& block : blocks_of[task]) {
        span.start_ns = std::min(span.start_ns, block.start_ns() - origin_ns);
        span.end_ns = std::max(span.end_ns, block.end_ns - origin_ns);
      }
    }
    span.ready_ns = span.start_ns;
  }
  infer_copy_starts(timeline);
  return timeline;
}

/// A record for each block of a mix, on the device.
class Records {
 public:
  Records(const Mix& mix, const Plan& plan, cudaStream_t stream)
      : stream_(stream),
        bytes_(Tracer::scratch_bytes(mix, plan)),
        storage_(allocate(std::max(bytes_, sizeof(BlockRecord)))) {
    queue_zeros(storage_.get(), bytes_, stream);
  }

  [[nodiscard]] BlockRecord* first() const {
    return reinterpret_cast<BlockRecord*>(storage_.get());
  }

  [[nodiscard]] std::vector<BlockRecord> fetch() const {
    std::vector<BlockRecord> records(bytes_ / sizeof(BlockRecord));
    download<BlockRecord>(first(), records, stream_);
    return records;
  }

 private:
  cudaStream_t stream_;
  std::size_t bytes_;
  DeviceMemory storage_;
};

/// Whether it is a program's kernel, or a graph's copy or memset, that leaves no records of blocks.
bool is_opaque_node(const Task& task) {
  return (task.graph_node != nullptr || task.is_recorded_launch()) &&
         task.rewritable() == nullptr &&
         (task.launch() != nullptr || task.is<Memcpy>() || task.is<Memset>());
}

}  // namespace

Tracer::Tracer(const MixMemory& memory, const DeviceCode& code, cudaStream_t stream,
               std::size_t sm_count)
    : memory_(memory), code_(code), stream_(stream), sm_count_(sm_count) {}

std::size_t Tracer::scratch_bytes(const Mix& mix, const Plan& plan) {
  std::size_t blocks = 0;
  for (const std::size_t own : traced_blocks(mix, plan)) blocks += own;
  return blocks * sizeof(BlockRecord);
}

TracedRun Tracer::trace(const Plan& plan, const Times& reported, Testbed& testbed,
                        const StoppingRule& stopping) const {
  const Mix& mix = memory_.mix();
  const bool has_timeline = std::ranges::any_of(mix.tasks, &Task::is_copy) ||
                            std::ranges::any_of(mix.tasks, is_opaque_node);
  if (scratch_bytes(mix) == 0 && std::ranges::none_of(mix.tasks, is_opaque_node)) return {};
  const Records records(mix, plan, stream_);
  std::deque<StepClock> clocks;  // One for each set-up, or none.
  const auto ready = [&](const MixMemory& memory, const DeviceCode& code) {
    if (!has_timeline) return prepare(plan, memory, code, {records.first()});
    const StepClock& clock = clocks.emplace_back(mix, plan);
    ReadyPlan work = prepare(plan, memory, code, {records.first(), clock.events()});
    work.queue = [&clock, steps = work.queue](cudaStream_t stream) {
      clock.start(stream);
      steps(stream);
    };
    return work;
  };
  const Testbed::SetUps set_ups = testbed.set_up(plan, code_, ready, testbed.set_ups());
  set_ups.verify();

  std::vector<std::vector<BlockRecord>> runs;
  std::vector<Timeline> timelines;
  const auto keep = [&](const Sample& sample) {
    share_out_turns(mix, plan, runs.emplace_back(records.fetch()));
    timelines.push_back(clocks.empty() ? Timeline()
                                       : clocks[sample.set_up].read(runs.back(), stream_));
  };
  const std::vector sources = {set_ups.source(reported.gated, keep)};
  const Samples samples = sample_in_turns(sources, stopping).front();

  const Times times = summarize(in_reported_mode(samples, reported));
  const auto typical =
      std::ranges::min_element(
          samples, {},
          [&](const Sample& sample) { return std::abs(sample.gpu_us - times.gpu_us.median); }) -
      samples.begin();
  TracedRun result{read_records(mix, runs[typical], sm_count_, plan), {}};
  result.trace.timeline = std::move(timelines[typical]);
  if (times.gated == reported.gated) {
    result.overhead_pct = 100 * ((times.gpu_us.median / reported.gpu_us.median) - 1);
  }
  return result;
}

std::vector<TaskTiming> Tracer::time_tasks() const {
  const Mix& mix = memory_.mix();
  std::vector<TaskTiming> timings(mix.tasks.size());
  Plan serial;
  for (TaskId id = 0; id < mix.tasks.size(); ++id) serial.steps.push_back({.tasks = {id}});
  if (std::ranges::any_of(mix.tasks, is_opaque_node)) time_opaque_nodes(serial, timings);
  if (scratch_bytes(mix) == 0) return timings;
  const Records records(mix, {}, stream_);
  const Enqueue work = prepare(serial, memory_, code_, {records.first()});
  for (int run = 0; run < 2; ++run) {
    const GpuWait wait;
    memory_.restore(stream_);
    work(stream_);
    check(cudaStreamSynchronize(stream_), "timing the tasks");
  }
  const Trace trace = read_records(mix, records.fetch(), sm_count_);
  auto traced = trace.tasks.begin();
  for (TaskId id = 0; id < mix.tasks.size(); ++id) {
    if (mix.tasks[id].rewritable() != nullptr) timings[id] = timing_of(*traced++);
  }
  return timings;
}

/// Two events add the same few microseconds to whatever lies between them. The shortest node is
/// taken to do next to nothing, which gives that cost.
void Tracer::time_opaque_nodes(Plan serial, std::vector<TaskTiming>& timings) const {
  constexpr double shortest_us = 0.7, most_event_cost_us = 6;
  const Mix& mix = memory_.mix();
  serial.as_graph = true;
  const StepClock clock(mix, serial);
  const Enqueue work = prepare(serial, memory_, code_, {.events = clock.events()});
  std::map<TaskId, double> least_us;
  for (int run = 0; run < 4; ++run) {
    const GpuWait wait;
    memory_.restore(stream_);
    work(stream_);
    check(cudaStreamSynchronize(stream_), "timing the tasks");
    for (TaskId id = 0; id < mix.tasks.size(); ++id) {
      if (!is_opaque_node(mix.tasks[id])) continue;
      const double us = elapsed_us(clock.events()[2 * id], clock.events()[(2 * id) + 1]);
      double& least = least_us.try_emplace(id, us).first->second;
      least = std::min(least, us);
    }
  }
  double event_cost_us = most_event_cost_us;
  for (const auto& [id, us] : least_us) {
    if (mix.tasks[id].launch() != nullptr)
      event_cost_us = std::min(event_cost_us, us - shortest_us);
  }
  for (const auto& [id, us] : least_us) {
    timings[id].alone_us = timings[id].block_us = std::max(us - event_cost_us, shortest_us);
  }
}

void share_out_turns(const Mix& mix, const Plan& plan, std::span<BlockRecord> records) {
  std::vector<std::size_t> most_turns(mix.tasks.size(), 1);
  for (const Step& step : plan.steps) {
    for (const TaskId task : step.tasks)
      most_turns[task] = step.form == Form::grid ? step.coarsening : 1;
  }
  const std::vector<std::size_t> counts = traced_blocks(mix, plan);
  for (TaskId task = 0; task < mix.tasks.size(); ++task) {
    const std::span own = records.first(counts[task]);
    records = records.subspan(own.size());
    for (std::size_t first = 0; most_turns[task] > 1 && first < own.size();
         first += most_turns[task]) {
      const std::span turns = own.subspan(first, std::min(most_turns[task], own.size() - first));
      // A kernel that cannot run in a loop has a block for each record.
      if (turns.front().end_ns != 0 || turns.back().end_ns == 0) continue;
      const BlockRecord whole{turns.front().start_steps, turns.front().sm, turns.back().end_ns};
      const std::uint64_t steps = (whole.end_ns - whole.start_ns()) >> BlockRecord::start_shift;
      const auto boundary_ns = [&](std::size_t turn) {
        return whole.start_ns() + ((steps * turn / turns.size()) << BlockRecord::start_shift);
      };
      for (std::size_t turn = 0; turn < turns.size(); ++turn) {
        turns[turn] = {static_cast<std::uint32_t>(boundary_ns(turn) >> BlockRecord::start_shift),
                       whole.sm, boundary_ns(turn + 1)};
      }
    }
  }
}

Trace read_records(const Mix& mix, std::span<const BlockRecord> records, std::size_t sm_count,
                   const Plan& plan) {
  Trace trace{.sm_count = sm_count, .kernels = {}, .tasks = {}};
  if (records.empty()) return trace;
  const std::uint64_t origin_ns = std::ranges::min(records, {}, &BlockRecord::start_ns).start_ns();
  std::map<std::string, std::size_t> kernel_ids;
  auto record = records.begin();
  const std::vector<std::size_t> counts = traced_blocks(mix, plan);
  for (TaskId id = 0; id < mix.tasks.size(); ++id) {
    const Task& task = mix.tasks[id];
    if (task.rewritable() == nullptr) continue;
    const auto [kernel, is_new] = kernel_ids.try_emplace(task.launch()->kernel, kernel_ids.size());
    if (is_new) trace.kernels.push_back(kernel->first);
    std::vector<Interval>& blocks = trace.tasks.emplace_back(TracedTask{task.name, {}}).blocks;
    for (; blocks.size() < counts[id]; ++record) {
      if (record->end_ns == 0) {
        throw WrongResultError(
            fmt::format("task {}: block {} left no trace record", task.name, blocks.size()));
      }
      blocks.push_back(
          {kernel->second, record->sm, record->start_ns() - origin_ns, record->end_ns - origin_ns});
    }
  }
  return trace;
}

}  // namespace fatkernel
