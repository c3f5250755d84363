#include "harness/measure/tracer.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include <fmt/core.h>

#include "harness/gpu/executor.hpp"
#include "harness/model/errors.hpp"

namespace fatkernel {
namespace {

std::size_t count_blocks(const Task& task) {
  return task.launch() == nullptr ? 0 : task.launch()->grid.volume();
}

}  // namespace

Tracer::Tracer(const MixMemory& memory, const Fuser& fuser, const Verifier& verifier,
               cudaStream_t stream, std::size_t sm_count)
    : memory_(memory), fuser_(fuser), verifier_(verifier), stream_(stream), sm_count_(sm_count) {}

std::size_t Tracer::scratch_bytes(const Mix& mix) {
  std::size_t blocks = 0;
  for (const Task& task : mix.tasks) blocks += count_blocks(task);
  return blocks * sizeof(BlockRecord);
}

TracedRun Tracer::trace(const Plan& plan, const std::function<Sample()>& untraced, Timer& timer,
                        double max_seconds) const {
  const Mix& mix = memory_.mix();
  const std::size_t bytes = scratch_bytes(mix);
  if (bytes == 0) return {};
  const DeviceMemory storage = allocate(bytes);
  // Once is enough: a later run overwrites each start, and its ends are later.
  check(cudaMemsetAsync(storage.get(), 0, bytes, stream_), "clearing the trace");
  auto* const records = reinterpret_cast<BlockRecord*>(storage.get());
  std::vector<BlockRecord*> first_records;
  BlockRecord* next = records;
  for (const Task& task : mix.tasks) {
    first_records.push_back(next);
    next += count_blocks(task);
  }
  const Enqueue work = prepare(plan, memory_, fuser_, first_records);
  verifier_.verify(work);

  std::vector<std::vector<BlockRecord>> runs;
  const std::function<Sample()> traced = timer.source(work);
  const auto traced_and_kept = [&] {
    const Sample sample = traced();
    download<BlockRecord>(records, runs.emplace_back(bytes / sizeof(BlockRecord)), stream_);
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
  if (with.gated == without.gated) {
    result.overhead_pct = 100 * ((with.gpu_us.median / without.gpu_us.median) - 1);
  }
  return result;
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
    for (; blocks.size() < count_blocks(task); ++record) {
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
