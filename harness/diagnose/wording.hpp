// What the sentences about each cause are made from.
#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include <fmt/core.h>

#include "harness/diagnose/evidence.hpp"
#include "harness/report/text.hpp"

namespace fatkernel {

/// The name with the greatest amount. Requires one.
inline std::string greatest_of(const std::map<std::string, double>& amounts) {
  return std::ranges::max_element(amounts, {}, [](const auto& entry) { return entry.second; })
      ->first;
}

/// Something to try, and the strategy that does just that, if there is one.
struct Remedy {
  std::string text;
  const char* strategy = "";
};

/// Offers them as alternatives, without those whose strategy the same run measured as slower.
std::string advise(const RunFacts& facts, const std::vector<Remedy>& remedies);

/// A charge, and the task that ran in its typical sample.
struct Case {
  const RunFacts& facts;
  const Schedule& schedule;
  const Charge& charge;
  TaskId id = charge.typical.task.value_or(0);
  const KnownTask& task = facts.tasks[id];
  const KnownStep& step = facts.steps[schedule.step_of[id]];
  std::string when = fmt::format("For {:.0f}% of the run", charge.pct);
  std::string busy = fmt::format("{:.0f} of {} SMs", charge.busy_sms, facts.device.sm_count);

  /// Only for a kernel.
  [[nodiscard]] const TracedTask& traced() const { return *schedule.traced[id]; }

  /// With its kernel, by which timelines know it, unless the task's own name says that.
  [[nodiscard]] std::string name_of(TaskId kernel_task) const {
    const std::string& own = schedule.traced[kernel_task]->name;
    const std::string& kernel = facts.tasks[kernel_task].what;
    return kernel.starts_with(own.substr(0, own.find('['))) ? own : own + " (" + kernel + ")";
  }
  [[nodiscard]] std::string name() const { return name_of(id); }

  /// The name of the waiting launch's task that was first to have its inputs.
  [[nodiscard]] std::string waiter() const {
    if (!charge.typical.waiting) return "other work";
    const auto ready_us = [&](TaskId other) { return schedule.tasks[other].ready_us; };
    const std::vector<TaskId>& tasks = facts.steps[*charge.typical.waiting].tasks;
    return name_of(std::ranges::min(tasks, {}, ready_us));
  }
};

// The hardware has no more to give.
Finding fills_gpu(const Case& at);
Finding block_slots(const Case& at);
Finding full_registers(const Case& at);
Finding full_shared_memory(const Case& at);
Finding carve_out(const Case& at);
Finding fusion_tax(const Case& at);
Finding memory_bandwidth(const Case& at);

}  // namespace fatkernel
