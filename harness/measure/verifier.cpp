#include "harness/measure/verifier.hpp"

#include <algorithm>
#include <bit>
#include <chrono>
#include <cstdint>
#include <ranges>
#include <span>

#include <fmt/core.h>

#include <fatkernel/detail/lookup.hpp>

#include "harness/measure/reference_check.hpp"
#include "harness/measure/watchdog.hpp"
#include "harness/model/errors.hpp"
#include "harness/runtime/executor.hpp"
#include "harness/runtime/graph_launches_only.hpp"
#include "harness/support/arithmetic.hpp"

namespace fatkernel {
namespace {

std::string describe(ElementType type, std::uint64_t bits) {
  const bool poison = std::countr_one(bits) == static_cast<int>(8 * size_of(type));
  if (poison && is_float(type)) return "nan (poison, so unwritten)";
  return format_element(type, bits) + (poison ? " (as poison is)" : "");
}

/// The type that a range's values are compared as.
ElementType compared_type(const Mix& mix, const Range& range) {
  const Buffer& buffer = mix.buffers[range.buffer];
  const ElementType type = buffer.compared_as.value_or(buffer.type);
  return buffer.compared_as && (range.offset | range.size) % size_of(type) != 0 ? buffer.type
                                                                                : type;
}

/// `type` is what the difference counts and holds.
std::string describe(const Mix& mix, const Region& region, const Difference& difference,
                     ElementType type, const char* no_writer = "a stray write") {
  const Buffer& buffer = mix.buffers[region.range.buffer];
  const std::string task =
      region.written() ? "task " + mix.tasks[region.last_writer].name : std::string(no_writer);
  const std::size_t first = region.range.offset * size_of(buffer.type) / size_of(type);
  return fmt::format("{}: {}[{}] is {}", task, buffer.name, first + difference.index,
                     describe(type, difference.got));
}

/// From 1 to the next value of a floating-point type.
double rounding_step_of(ElementType type) {
  if (type == ElementType::f16) return 0x1p-10;
  if (type == ElementType::bf16) return 0x1p-7;
  return type == ElementType::f32 ? 0x1p-23 : 0x1p-52;
}

/// A buffer of bytes may be a pool of many arrays, so it is cut into pieces with a spread each.
std::vector<Region> compared_regions(const Mix& mix) {
  constexpr std::size_t unit = 4096, most_pieces = 1024;
  std::vector<Region> pieces;
  for (const Region& region : regions(mix)) {
    const auto [buffer, offset, size] = region.range;
    if (mix.buffers[buffer].is_temporary) continue;
    const bool is_cut = mix.buffers[buffer].compared_as && region.written();
    const std::size_t step = is_cut ? unit * divide_up(size, unit * most_pieces) : size;
    for (std::size_t done = 0; done < size; done += step)
      pieces.push_back({{buffer, offset + done, std::min(step, size - done)}, region.last_writer});
  }
  return pieces;
}

std::string describe_overrun(const MixMemory& memory, const Difference& difference) {
  const Buffer& buffer = memory.mix().buffers[difference.segment / 2];
  const auto width = static_cast<std::int64_t>(size_of(buffer.type));
  const auto byte = static_cast<std::int64_t>(difference.index);
  const std::int64_t index =
      difference.segment % 2 == 0
          ? (byte / width) - (static_cast<std::int64_t>(memory.guard_bytes()) / width)
          : (byte / width) + static_cast<std::int64_t>(buffer.size);
  return fmt::format("wrote to {}[{}], which is out of bounds: that buffer has {} elements",
                     buffer.name, index, buffer.size);
}

}  // namespace

std::size_t Verifier::scratch_bytes(const Mix& mix) {
  std::size_t bytes = 0;
  for (const Region& region : compared_regions(mix)) {
    bytes += region.written() ? detail::align_up(mix.bytes(region.range)) : 0;
  }
  return bytes;
}

Verifier::Verifier(const MixMemory& memory, const DeviceCode& code, cudaStream_t stream,
                   std::size_t reference_reads, bool allows_spread)
    : memory_(memory), stream_(stream), regions_(compared_regions(memory.mix())) {
  std::vector<Enqueue> tasks;
  tasks.reserve(memory.mix().tasks.size());
  for (TaskId id = 0; id < memory.mix().tasks.size(); ++id) {
    tasks.emplace_back(prepare({"one task", {{.tasks = {id}}}}, memory, code));
  }
  check_against_references(tasks, reference_reads);
  memory_.update_mirrors(stream_);
  check_strays(tasks);
  check_written();
  keep_outputs();

  const Doing doing("the second serial run");
  if (allows_spread) allow_spread(tasks);
  run_first(tasks, tasks.size());
  compare("an earlier serial run",
          "; the task is nondeterministic, so give that buffer an rtol or atol");
  check_expectations();
}

void Verifier::verify(const Enqueue& work) const {
  memory_.reset(stream_);
  {
    const GpuWait wait;
    work(stream_);
    check_outputs();
  }
  const GpuWait wait;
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
      const Doing doing("task " + mix.tasks[id].name);
      const GpuWait wait;
      tasks[id](stream_);
      check(cudaStreamSynchronize(stream_), "waiting for a task");
    } catch (const CudaError& error) {
      throw CudaError(error.code(), "running task " + mix.tasks[id].name);
    }
    reference.compare();
  }
}

void Verifier::run_first(const std::vector<Enqueue>& tasks, std::size_t count) const {
  reset();
  const GpuWait wait;
  for (TaskId id = 0; id < count; ++id) tasks[id](stream_);
  memory_.update_mirrors(stream_);
}

/// Looks for writes to what no task may write, and bisects for the first task that makes one.
void Verifier::check_strays(const std::vector<Enqueue>& tasks) const {
  const Mix& mix = memory_.mix();
  std::vector<Region> inputs;
  std::vector<Segment> segments;
  for (const Region& region : regions_) {
    if (!region.written()) segments.push_back(memory_.segment(inputs.emplace_back(region).range));
  }
  const Segments unwritten(std::move(segments));
  const bool overran = memory_.guards().first_difference(stream_).has_value();
  const Segments& damaged = overran ? memory_.guards() : unwritten;
  std::optional<Difference> difference = damaged.first_difference(stream_);
  if (!difference) return;
  const TaskId culprit = *std::ranges::partition_point(
      std::views::iota(TaskId{0}, tasks.size() - 1), [&](TaskId last) {
        run_first(tasks, last + 1);
        const std::optional<Difference> found = damaged.first_difference(stream_);
        if (found) difference = found;
        return !found;
      });
  const std::string& name = mix.tasks[culprit].name;
  if (overran) {
    throw FaultError(fmt::format("task {} {}", name, describe_overrun(memory_, *difference)));
  }
  throw WrongResultError(fmt::format("{}; task {} wrote it, outside its ranges or against `reads`",
                                     mismatch(inputs[difference->segment], *difference, ""), name));
}

void Verifier::check_expectations() const {
  const Mix& mix = memory_.mix();
  for (BufferId id = 0; id < mix.buffers.size(); ++id) {
    const std::optional<Init>& expect = mix.buffers[id].expect;
    if (!expect) continue;
    const DeviceMemory data = memory_.upload(*expect);
    const std::span own = std::ranges::equal_range(
        regions_, id, {}, [](const Region& region) { return region.range.buffer; });
    std::vector<Segment> segments;
    for (const Region& region : own) {
      Segment& segment = segments.emplace_back(
          as_numbers(memory_.segment(region.range, *expect, data.get()), region.range));
      segment.rule = Segment::Rule::near;
      if (has_spread_) widen(segment, &region - regions_.data());
    }
    const std::optional<Difference> found = Segments(segments).first_difference(stream_);
    if (!found) continue;
    const ElementType type = segments[found->segment].type;
    throw WrongResultError(
        fmt::format("{}, but `expect` gives {}",
                    describe(mix, own[found->segment], *found, type, "no task writes it"),
                    format_element(type, found->want)));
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
    const Region& output = outputs[difference->segment];
    throw WrongResultError(
        describe(mix, output, *difference, mix.buffers[output.range.buffer].type) +
        ", but the CPU reference has a value for it");
  }
}

Segment Verifier::as_numbers(Segment segment, const Range& range) const {
  segment.may_hold_integers = memory_.mix().buffers[range.buffer].compared_as.has_value();
  segment.type = compared_type(memory_.mix(), range);
  segment.size = memory_.mix().bytes(range) / size_of(segment.type);
  return segment;
}

void Verifier::keep_outputs() {
  outputs_ = allocate(scratch_bytes(memory_.mix()));
  std::byte* copy = outputs_.get();
  std::vector<Segment> segments;
  for (const Region& region : regions_) {
    Segment& segment = segments.emplace_back(memory_.segment(region.range));
    if (!region.written()) continue;
    const std::size_t bytes = memory_.mix().bytes(region.range);
    queue_device_copy(segment.data, copy, bytes, stream_);
    segment = as_numbers(segment, region.range);
    segment.rule = Segment::Rule::near;
    segment.copy = copy;
    copy += detail::align_up(bytes);
  }
  right_answer_ = Segments(std::move(segments));
}

/// A few runs do not show the widest difference, hence the margin. And an output that came out the
/// same in each of them may still round the other way once, if an input of it varies. A piece of a
/// pool has no spread of its neighbours' to cover that, so it may do so many times.
void Verifier::widen(Segment& segment, std::size_t region) const {
  constexpr double margin = 8;
  if (!is_float(segment.type)) return;
  const bool is_piece =
      memory_.mix().buffers[regions_[region].range.buffer].compared_as.has_value();
  segment.tolerance.atol += margin * spreads_[region];
  segment.tolerance.rtol +=
      (is_piece && size_of(segment.type) > 2 ? 64 : 2) * rounding_step_of(segment.type);
}

void Verifier::allow_spread(const std::vector<Enqueue>& tasks) {
  constexpr int fewest_runs = 3, runs = 8;
  const Mix& mix = memory_.mix();
  std::vector<double> of_buffers(mix.buffers.size());
  spreads_.resize(regions_.size());
  for (int run = 0; run < (has_spread_ ? runs : fewest_runs); ++run) {
    run_first(tasks, tasks.size());
    const std::vector<Findings> found = right_answer_.inspect(stream_);
    for (std::size_t i = 0; i < found.size(); ++i) {
      for (double* spread : {&spreads_[i], &of_buffers[regions_[i].range.buffer]})
        *spread = std::max(*spread, found[i].greatest_difference);
      has_spread_ = has_spread_ || spreads_[i] > 0;
    }
  }
  if (!has_spread_) return;
  std::vector<Segment> segments = right_answer_.segments();
  for (std::size_t i = 0; i < segments.size(); ++i) {
    const BufferId buffer = regions_[i].range.buffer;
    if (!mix.buffers[buffer].compared_as) spreads_[i] = of_buffers[buffer];
    widen(segments[i], i);
  }
  right_answer_ = Segments(std::move(segments));
}

std::string Verifier::mismatch(const Region& region, const Difference& difference,
                               std::string_view source) const {
  const Mix& mix = memory_.mix();
  const ElementType type =
      region.written() ? compared_type(mix, region.range) : mix.buffers[region.range.buffer].type;
  const std::string found = describe(mix, region, difference, type);
  const std::string want = describe(type, difference.want);
  return region.written() ? fmt::format("{}, but {} gave {}", found, source, want)
                          : fmt::format("{}, but it was {} and is no task's output", found, want);
}

void Verifier::compare(std::string_view source, std::string_view advice) const {
  memory_.update_mirrors(stream_);
  if (const auto overrun = memory_.guards().first_difference(stream_)) {
    throw WrongResultError("a task " + describe_overrun(memory_, *overrun));
  }
  const auto difference = right_answer_.first_difference(stream_);
  if (!difference) return;
  const Region& region = regions_[difference->segment];
  throw WrongResultError(
      fmt::format("{}{}", mismatch(region, *difference, source), region.written() ? advice : ""));
}

}  // namespace fatkernel
