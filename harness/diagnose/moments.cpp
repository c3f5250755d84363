#include "harness/diagnose/moments.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <span>

#include "harness/model/arithmetic.hpp"

namespace fatkernel {
namespace {

constexpr std::size_t moment_count = 1024;
constexpr std::size_t moments_per_rate = 32;

/// A task that would have to beat the bus by this much cannot be touching all that it is given.
constexpr double impossible_bus_share = 1.3;

std::span<Moment> between(std::span<Moment> moments, double start_us, double end_us) {
  const auto first = std::ranges::lower_bound(moments, start_us, {}, &Moment::us);
  return {first, std::ranges::lower_bound(first, moments.end(), end_us, {}, &Moment::us)};
}

void add_blocks(std::span<Moment> moments, const RunFacts& facts, const Schedule& schedule) {
  std::vector<double> most_room(moments.size());
  std::vector<double> room(moments.size());  // That one task takes.
  for (TaskId task = 0; task < facts.tasks.size(); ++task) {
    if (schedule.traced[task] == nullptr) continue;
    const StepId step = schedule.step_of[task];
    const Load load = load_of(facts.steps[step].footprint, facts.device);
    const Span& span = schedule.tasks[task];
    const std::span<Moment> during = between(moments, span.start_us, span.end_us);
    for (const Interval& block : schedule.traced[task]->blocks) {
      for (Moment& moment :
           between(during, schedule.us_of(block.start_ns), schedule.us_of(block.end_ns))) {
        if (block.sm >= moment.sms.size()) moment.sms.resize(block.sm + 1);
        BusySm& sm = moment.sms[block.sm];
        sm.is_shared =
            sm.is_shared || (sm.load.block_slots > 0 && schedule.step_of[sm.task] != step);
        sm.task = task;
        sm.load.add(load);
        room[&moment - moments.data()] += load.greatest();
      }
    }
    for (Moment& moment : during) {
      const auto index = static_cast<std::size_t>(&moment - moments.data());
      if (room[index] > most_room[index]) {
        most_room[index] = room[index];
        moment.largest = task;
      }
      room[index] = 0;
    }
  }
  for (Moment& moment : moments) {
    std::erase_if(moment.sms, [](const BusySm& sm) { return sm.load.block_slots == 0; });
    for (const BusySm& sm : moment.sms) {
      moment.mean.add(sm.load, 1 / static_cast<double>(facts.device.sm_count));
    }
  }
}

/// Each task's bytes and arithmetic are spread evenly over its span.
void add_rates(std::span<Moment> moments, const RunFacts& facts, const Schedule& schedule) {
  const double window_us = schedule.end_us * moments_per_rate / moment_count;
  const double peak_bytes_per_us = facts.device.peak_tb_per_s * 1e6;
  // Untraced, the same work takes less time. Copies are not slowed by tracing.
  const bool only_kernels = std::ranges::all_of(facts.steps, &KnownStep::is_launch);
  const double untraced_window_us =
      window_us / (1 + (only_kernels ? std::max(facts.trace_overhead_pct, 0.0) / 100 : 0));
  for (std::size_t window = 0; window < moment_count / moments_per_rate; ++window) {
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
    for (Moment& moment : moments.subspan(window * moments_per_rate, moments_per_rate)) {
      moment.bus_share = bytes / (untraced_window_us * peak_bytes_per_us);
      moment.arithmetic_share = flops / (untraced_window_us * facts.device.peak_tflop_per_s * 1e6);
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

Load load_of(const Footprint& footprint, const DeviceSpec& device) {
  const auto share = [](std::size_t part, std::size_t whole) {
    return static_cast<double>(part) / static_cast<double>(whole);
  };
  // Threads come in warps, and registers in eights.
  const std::size_t threads = divide_up(footprint.threads, 32) * 32;
  return {share(1, device.blocks_per_sm), share(threads, device.threads_per_sm),
          share(threads * divide_up(footprint.registers, 8) * 8, device.registers_per_sm),
          share(footprint.shared_bytes + device.reserved_shared_bytes, device.shared_bytes_per_sm)};
}

bool BusySm::has_room(const Load& block) const {
  Load with = load;
  with.add(block);
  return with.greatest() <= 1 + 1e-9;
}

std::vector<Moment> sample_moments(const RunFacts& facts, const Schedule& schedule) {
  std::vector<Moment> moments(moment_count);
  for (std::size_t i = 0; i < moment_count; ++i) {
    // Even steps could fall in time with a run of like launches, and meet only their gaps.
    const auto index = static_cast<double>(i);
    const double offset = std::fmod(index * std::numbers::phi, 1);
    moments[i].us = (index + offset) * schedule.end_us / moment_count;
  }
  add_blocks(moments, facts, schedule);
  add_rates(moments, facts, schedule);
  return moments;
}

}  // namespace fatkernel
