#include "harness/measure/tracer.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include <fmt/core.h>

#include "harness/gpu/executor.hpp"
#include "harness/gpu/graph_launches_only.hpp"
#include "harness/measure/step_clock.hpp"
#include "harness/measure/watchdog.hpp"
#include "harness/model/errors.hpp"

namespace fatkernel {
namespace {

/// A record for each block of a mix, on the device.
class Records {
 public:
  Records(const Mix& mix, cudaStream_t stream)
      : stream_(stream), bytes_(Tracer::scratch_bytes(mix)), storage_(allocate(bytes_)) {
    // Once is enough: a later run overwrites each start, and its ends are later.
    queue_launches(stream, [&] {
      check(cudaMemsetAsync(storage_.get(), 0, bytes_, stream), "clearing the trace");
    });
    auto* next = reinterpret_cast<BlockRecord*>(storage_.get());
    for (const Task& task : mix.tasks) {
      firsts_.push_back(next);
      next += task.blocks();
    }
  }

  [[nodiscard]] std::span<BlockRecord* const> firsts() const { return firsts_; }

  [[nodiscard]] std::vector<BlockRecord> fetch() const {
    std::vector<BlockRecord> records(bytes_ / sizeof(BlockRecord));
    download<BlockRecord>(firsts_.front(), records, stream_);
    return records;
  }

 private:
  cudaStream_t stream_;
  std::size_t bytes_;
  DeviceMemory storage_;
  std::vector<BlockRecord*> firsts_;  // Of each task.
};

}  // namespace

Tracer::Tracer(const MixMemory& memory, const Fuser& fuser, const Verifier& verifier,
               cudaStream_t stream, std::size_t sm_count)
    : memory_(memory), fuser_(fuser), verifier_(verifier), stream_(stream), sm_count_(sm_count) {}

std::size_t Tracer::scratch_bytes(const Mix& mix) {
  std::size_t blocks = 0;
  for (const Task& task : mix.tasks) blocks += task.blocks();
  return blocks * sizeof(BlockRecord);
}

TracedRun Tracer::trace(const Plan& plan, const std::function<Sample()>& untraced, Timer& timer,
                        double max_seconds) const {
  const Mix& mix = memory_.mix();
  if (scratch_bytes(mix) == 0) return {};
  const Records records(mix, stream_);
  std::optional<StepClock> clock;
  if (std::ranges::any_of(mix.tasks, &Task::is_copy)) clock.emplace(mix, plan);
  ReadyPlan work = prepare(plan, memory_, fuser_, records.firsts(),
                           clock ? clock->events() : std::span<const StepEvents>());
  work.queue = [&, steps = work.queue](cudaStream_t stream) {
    if (clock) clock->start(stream);
    steps(stream);
  };
  verifier_.verify(work);

  std::vector<std::vector<BlockRecord>> runs;
  std::vector<Timeline> timelines;
  const std::function<Sample()> traced = timer.source(work);
  const auto traced_and_kept = [&] {
    const Sample sample = traced();
    runs.push_back(records.fetch());
    timelines.push_back(clock ? clock->read(runs.back(), stream_) : Timeline());
    return sample;
  };
  const std::vector<std::function<Sample()>> sources = {untraced, traced_and_kept};
  const std::vector<Samples> series =
      sample_in_turns(sources, {.min_rounds = 7, .noise_share = 1, .max_seconds = max_seconds});

  const Times without = summarize(series[0]);
  const Times with = summarize(series[1]);
  const auto typical = std::ranges::min_element(series[1], {}, [&](const Sample& sample) {
    return std::abs(sample.gpu_us - with.gpu_us.median);
  });
  TracedRun result{read_records(mix, runs[typical - series[1].begin()], sm_count_), {}};
  result.trace.timeline = std::move(timelines[typical - series[1].begin()]);
  if (with.gated == without.gated) {
    result.overhead_pct = 100 * ((with.gpu_us.median / without.gpu_us.median) - 1);
  }
  return result;
}

std::vector<TaskTiming> Tracer::time_tasks() const {
  const Mix& mix = memory_.mix();
  std::vector<TaskTiming> timings(mix.tasks.size());
  if (scratch_bytes(mix) == 0) return timings;
  const Records records(mix, stream_);
  Plan serial;
  for (TaskId id = 0; id < mix.tasks.size(); ++id) serial.steps.push_back({.tasks = {id}});
  const Enqueue work = prepare(serial, memory_, fuser_, records.firsts());
  for (int run = 0; run < 2; ++run) {
    const GpuWait wait;
    memory_.restore(stream_);
    work(stream_);
    check(cudaStreamSynchronize(stream_), "timing the tasks");
  }
  const Trace trace = read_records(mix, records.fetch(), sm_count_);
  auto traced = trace.tasks.begin();
  for (TaskId id = 0; id < mix.tasks.size(); ++id) {
    if (mix.tasks[id].launch() != nullptr) timings[id] = timing_of(*traced++);
  }
  return timings;
}

Trace read_records(const Mix& mix, std::span<const BlockRecord> records, std::size_t sm_count) {
  Trace trace{.sm_count = sm_count, .kernels = {}, .tasks = {}};
  if (records.empty()) return trace;
  const auto origin_ns = std::ranges::min(records, {}, &BlockRecord::start_ns).start_ns;
  std::map<std::string, std::size_t> kernel_ids;
  auto record = records.begin();
  for (const Task& task : mix.tasks) {
    if (task.launch() == nullptr) continue;
    const auto [kernel, is_new] = kernel_ids.try_emplace(task.launch()->kernel, kernel_ids.size());
    if (is_new) trace.kernels.push_back(kernel->first);
    std::vector<Interval>& blocks = trace.tasks.emplace_back(TracedTask{task.name, {}}).blocks;
    for (; blocks.size() < task.blocks(); ++record) {
      if (record->start_ns == 0 || record->end_ns < record->start_ns) {
        throw WrongResultError(
            fmt::format("task {}: block {} left no trace record", task.name, blocks.size()));
      }
      blocks.push_back(
          {kernel->second, record->sm, record->start_ns - origin_ns, record->end_ns - origin_ns});
    }
  }
  return trace;
}

}  // namespace fatkernel
