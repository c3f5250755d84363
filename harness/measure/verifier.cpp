#include "harness/measure/verifier.hpp"

#include <algorithm>
#include <bit>
#include <chrono>
#include <cstdint>

#include <fmt/core.h>

#include "harness/gpu/executor.hpp"
#include "harness/measure/reference_check.hpp"
#include "harness/model/errors.hpp"

namespace fatkernel {
namespace {

std::string describe(float value) {
  const bool poison = std::bit_cast<std::int32_t>(value) == -1;
  return poison ? "nan (poison, so unwritten)" : fmt::format("{}", value);
}

std::string describe(const Mix& mix, const Region& region, const Difference& difference) {
  const std::string task = region.written() ? "task " + mix.tasks[region.last_writer].name
                                            : std::string("a stray write");
  return fmt::format("{}: {}[{}] is {}", task, mix.buffers[region.range.buffer].name,
                     region.range.offset + difference.index, describe(difference.got));
}

}  // namespace

std::size_t Verifier::scratch_bytes(const Mix& mix) {
  std::size_t size = 0;
  for (const Region& region : regions(mix)) size += region.written() ? region.range.size : 0;
  return size * sizeof(float);
}

Verifier::Verifier(const MixMemory& memory, const Fuser& fuser, cudaStream_t stream,
                   std::size_t reference_reads)
    : memory_(memory), stream_(stream), regions_(regions(memory.mix())) {
  std::vector<Enqueue> tasks;
  tasks.reserve(memory.mix().tasks.size());
  for (TaskId id = 0; id < memory.mix().tasks.size(); ++id) {
    tasks.emplace_back(prepare({"one task", {{.tasks = {id}}}}, memory, fuser));
  }
  check_against_references(tasks, reference_reads);
  memory_.update_mirrors(stream_);
  check_written();
  keep_outputs();

  reset();
  for (const Enqueue& task : tasks) task(stream_);
  compare("an earlier serial run",
          "; the task is nondeterministic, so give that buffer an rtol or atol");
}

void Verifier::verify(const Enqueue& work) const {
  memory_.reset(stream_);
  work(stream_);
  check_outputs();
  memory_.reset(stream_);
  // If the gate times out, the work still runs and is still checked.
  (void)gate_.hold(stream_, std::chrono::milliseconds(20), [&] { work(stream_); });
  check_outputs();
}

void Verifier::reset() const {
  memory_.reset(stream_);
  check(cudaStreamSynchronize(stream_), "resetting the buffers");
}

void Verifier::check_against_references(const std::vector<Enqueue>& tasks,
                                        std::size_t reads) const {
  const Mix& mix = memory_.mix();
  const Fetch fetch = [&](const Range& range, std::span<float> to) {
    download<float>(memory_.address(range), to, stream_);
  };
  reset();
  for (TaskId id = 0; id < tasks.size(); ++id) {
    // Each window costs a copy from the GPU, so the tasks share those too.
    const CheckBudget budget{.reads = reads / tasks.size(),
                             .windows = std::clamp<std::size_t>(256 / tasks.size(), 3, 256)};
    const ReferenceCheck reference(mix, id, budget, fetch);
    try {
      tasks[id](stream_);
      check(cudaStreamSynchronize(stream_), "waiting for a task");
    } catch (const CudaError& error) {
      throw CudaError(error.code(), "running task " + mix.tasks[id].name);
    }
    reference.compare();
  }
}

/// A sample could miss a skipped block, but poison or any other NaN is found everywhere.
void Verifier::check_written() const {
  const Mix& mix = memory_.mix();
  std::vector<Region> outputs;
  std::vector<Segment> segments;
  for (TaskId id = 0; id < mix.tasks.size(); ++id) {
    for (const Operand& operand : mix.tasks[id].operands) {
      if (!operand.reference) continue;
      outputs.push_back({operand.range, id});
      segments.push_back(memory_.segment(operand.range));
      segments.back().rule = Segment::Rule::number;
    }
  }
  if (const auto difference = Segments(std::move(segments)).first_difference(stream_)) {
    throw WrongResultError(describe(mix, outputs[difference->segment], *difference) +
                           ", but the CPU reference has a value for it");
  }
}

void Verifier::keep_outputs() {
  outputs_ = allocate(scratch_bytes(memory_.mix()));
  auto* copy = reinterpret_cast<float*>(outputs_.get());
  std::vector<Segment> segments;
  for (const Region& region : regions_) {
    Segment& segment = segments.emplace_back(memory_.segment(region.range));
    if (!region.written()) continue;
    queue_copy(segment.data, copy, segment.size * sizeof(float), stream_);
    segment.rule = Segment::Rule::copy;
    segment.copy = copy;
    copy += segment.size;
  }
  right_answer_ = Segments(std::move(segments));
}

void Verifier::compare(std::string_view source, std::string_view advice) const {
  memory_.update_mirrors(stream_);
  const auto difference = right_answer_.first_difference(stream_);
  if (!difference) return;
  const Region& region = regions_[difference->segment];
  const std::string found = describe(memory_.mix(), region, *difference);
  const std::string want = describe(difference->want);
  throw WrongResultError(
      region.written() ? fmt::format("{}, but {} gave {}{}", found, source, want, advice)
                       : fmt::format("{}, but it was {} and is no task's output", found, want));
}

}  // namespace fatkernel
