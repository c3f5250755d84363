#include "harness/diagnose/samples.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <span>

#include "harness/support/arithmetic.hpp"

namespace fatkernel {
namespace {

constexpr std::size_t sample_count = 1024;
constexpr std::size_t samples_per_rate = 32;

/// A task that would have to beat the bus by this much cannot be touching all that it is given.
constexpr double impossible_bus_share = 1.3;

std::span<SmSample> between(std::span<SmSample> samples, double start_us, double end_us) {
  const auto first = std::ranges::lower_bound(samples, start_us, {}, &SmSample::us);
  return {first, std::ranges::lower_bound(first, samples.end(), end_us, {}, &SmSample::us)};
}

void add_blocks(std::span<SmSample> samples, const RunFacts& facts, const Schedule& schedule) {
  std::vector<double> most_room(samples.size());
  std::vector<double> room(samples.size());  // That one task takes.
  for (TaskId task = 0; task < facts.tasks.size(); ++task) {
    if (schedule.traced[task] == nullptr) continue;
    const StepId step = schedule.step_of[task];
    const Load load = load_of(facts.steps[step].footprint, facts.device);
    const Span& span = schedule.tasks[task];
    const std::span<SmSample> during = between(samples, span.start_us, span.end_us);
    for (const Interval& block : schedule.traced[task]->blocks) {
      for (SmSample& sample :
           between(during, schedule.us_of(block.start_ns), schedule.us_of(block.end_ns))) {
        if (block.sm >= sample.sms.size()) sample.sms.resize(block.sm + 1);
        BusySm& sm = sample.sms[block.sm];
        sm.is_shared =
            sm.is_shared || (sm.load.block_slots > 0 && schedule.step_of[sm.task] != step);
        sm.task = task;
        sm.load.add(load);
        room[&sample - samples.data()] += load.greatest();
      }
    }
    for (SmSample& sample : during) {
      const auto index = static_cast<std::size_t>(&sample - samples.data());
      if (room[index] > most_room[index]) {
        most_room[index] = room[index];
        sample.largest = task;
      }
      room[index] = 0;
    }
  }
  for (SmSample& sample : samples) {
    std::erase_if(sample.sms, [](const BusySm& sm) { return sm.load.block_slots == 0; });
    for (const BusySm& sm : sample.sms) {
      sample.mean.add(sm.load, 1 / static_cast<double>(facts.device.sm_count));
    }
  }
}

/// Each task's bytes and arithmetic are spread evenly over its span.
void add_rates(std::span<SmSample> samples, const RunFacts& facts, const Schedule& schedule) {
  const double window_us = schedule.end_us * samples_per_rate / sample_count;
  const double peak_bytes_per_us = facts.device.peak_tb_per_s * 1e6;
  // Untraced, the same work takes less time. Copies are not slowed by tracing.
  const bool only_kernels = std::ranges::all_of(facts.steps, &KnownStep::is_launch);
  const double untraced_window_us =
      window_us / (1 + (only_kernels ? std::max(facts.trace_overhead_pct, 0.0) / 100 : 0));
  for (std::size_t window = 0; window < sample_count / samples_per_rate; ++window) {
    const double start_us = static_cast<double>(window) * window_us;
    double bytes = 0;
    double flops = 0;
    for (TaskId id = 0; id < facts.tasks.size(); ++id) {
      const Span& span = schedule.tasks[id];
      const double inside_us =
          std::min(span.end_us, start_us + window_us) - std::max(span.start_us, start_us);
      if (inside_us <= 0) continue;
      const KnownTask& task = facts.tasks[id];
      flops += task.flops * inside_us / span.length_us();
      if (task.bus_bytes > impossible_bus_share * peak_bytes_per_us * span.length_us()) continue;
      bytes += task.bus_bytes * inside_us / span.length_us();
    }
    for (SmSample& sample : samples.subspan(window * samples_per_rate, samples_per_rate)) {
      sample.bus_share = bytes / (untraced_window_us * peak_bytes_per_us);
      sample.arithmetic_share = flops / (untraced_window_us * facts.device.peak_tflop_per_s * 1e6);
    }
  }
}

}  // namespace

double Load::greatest() const { return std::max({block_slots, threads, registers, shared_memory}); }

void Load::add(const Load& other, double times) {
  block_slots += times * other.block_slots;
  threads += times * other.threads;
  registers += times * other.registers;
  shared_memory += times * other.shared_memory;
}

Load load_of(const BlockResources& resources, const DeviceSpec& device) {
  const auto share = [](std::size_t part, std::size_t whole) {
    return static_cast<double>(part) / static_cast<double>(whole);
  };
  // Threads come in warps, and registers in eights.
  const std::size_t threads = divide_up(resources.threads, 32) * 32;
  return {share(1, device.blocks_per_sm), share(threads, device.threads_per_sm),
          share(threads * divide_up(resources.registers, 8) * 8, device.registers_per_sm),
          share(resources.shared_bytes + device.reserved_shared_bytes, device.shared_bytes_per_sm)};
}

bool BusySm::has_room(const Load& block) const {
  Load with = load;
  with.add(block);
  return with.greatest() <= 1 + 1e-9;
}

std::vector<SmSample> sample_sms(const RunFacts& facts, const Schedule& schedule) {
  std::vector<SmSample> samples(sample_count);
  for (std::size_t i = 0; i < sample_count; ++i) {
    // Even steps could fall in time with a run of like launches, and meet only their gaps.
    const auto index = static_cast<double>(i);
    const double offset = std::fmod(index * std::numbers::phi, 1);
    samples[i].us = (index + offset) * schedule.end_us / sample_count;
  }
  add_blocks(samples, facts, schedule);
  add_rates(samples, facts, schedule);
  return samples;
}

}  // namespace fatkernel
