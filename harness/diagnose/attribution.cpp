#include "harness/diagnose/attribution.hpp"

#include <algorithm>

namespace fatkernel {
namespace {

// docs/diagnosis.md states these thresholds.
constexpr double saturated_bus_share = 0.65;
constexpr double crowded_load = 0.75;  // Blocks that come and go leave the rest unseen.
constexpr double roomy_load = 0.5;
constexpr std::size_t taxed_occupancy_ratio = 2;
constexpr double taxed_slowdown = 1.15;
constexpr double stalled_slowdown = 5;
constexpr double kept_out_sm_share = 0.25;
constexpr std::size_t most_kernels_at_once = 128;

class Rules {
 public:
  Rules(const RunFacts& facts, const Schedule& schedule, const SmSample& sample,
        const Progress& now)
      : facts_(facts),
        schedule_(schedule),
        sample_(sample),
        now_(now),
        next_(now.waiting ? now.waiting : now.held),
        task_(running_task()) {}

  [[nodiscard]] Attribution attribution() const {
    if (task_) {
      if (const std::optional<Attribution> found = attribute_to_hardware(*task_)) return *found;
    }
    if (now_.copying) return {Cause::copies};
    if (now_.unseen) return {Cause::unclear};
    if (now_.running == 0) return {Cause::launch_bound};
    if (const std::optional<Cause> cause = why_work_waits()) return {*cause, task_, next_};
    if (!now_.outlasting || now_.has_turns_left) return {Cause::unclear};
    return {why_it_lasts(*now_.outlasting), now_.outlasting};
  }

 private:
  /// Between two blocks of a launch with many, it is the task whose block comes next.
  [[nodiscard]] std::optional<TaskId> running_task() const {
    if (sample_.largest || !now_.backlog) return sample_.largest;
    return *std::ranges::find_if(facts_.steps[*now_.backlog].tasks, [&](TaskId task) {
      return schedule_.tasks[task].last_start_us >= sample_.us;
    });
  }

  [[nodiscard]] const BlockResources& launch_of(TaskId task) const {
    return facts_.steps[schedule_.step_of[task]].footprint;
  }
  [[nodiscard]] Load block_of(StepId step) const {
    return load_of(facts_.steps[step].footprint, facts_.device);
  }
  [[nodiscard]] bool has_idle_sms(StepId step) const {
    return sample_.sms.size() < facts_.steps[step].sms;
  }
  [[nodiscard]] bool is_brief(const Span& span) const {
    return span.length_us() < brief_us(facts_.device);
  }

  [[nodiscard]] std::optional<Attribution> attribute_to_hardware(TaskId task) const {
    const std::optional<Attribution> tax = tax_on(task);
    const bool is_timed = is_many_waves(facts_, schedule_, task);
    const bool is_slowed =
        schedule_.tasks[task].length_us() >= taxed_slowdown * facts_.tasks[task].alone_us;
    if (tax && is_timed && is_slowed) return tax;
    if (sample_.bus_share >= saturated_bus_share) return Attribution{Cause::memory_bandwidth, task};
    for (const std::optional<StepId>& step : {now_.waiting, now_.backlog}) {
      const std::optional<TaskId> keeper = step ? keeps_out(*step) : std::nullopt;
      if (keeper) return Attribution{Cause::carve_out, keeper, step};
    }
    const std::optional<Attribution> full = attribute_to_room(task);
    if (sample_.arithmetic_share >= saturated_arithmetic_share) {
      return full && full->cause == Cause::fills_gpu ? full : Attribution{Cause::arithmetic, task};
    }
    return tax && !is_timed ? tax : full;
  }

  /// Why far fewer of a task's blocks fit on an SM than when it is launched alone, if they do.
  [[nodiscard]] std::optional<Attribution> tax_on(TaskId task) const {
    if (!now_.backlog) return std::nullopt;
    const BlockResources& own = facts_.tasks[task].alone;
    const auto cuts = [&](int registers, std::size_t threads) {
      return taxed_occupancy_ratio *
                 occupancy(facts_.device, registers, threads, own.shared_bytes) <=
             own.occupancy;
    };
    const BlockResources& fused = launch_of(task);
    if (fused.threads < own.threads)
      return std::nullopt;  // It runs in pieces, which do not compare.
    if (cuts(own.registers, fused.threads)) return Attribution{Cause::width_tax, task};
    if (cuts(fused.registers, own.threads)) return Attribution{Cause::register_tax, task};
    return std::nullopt;
  }

  /// A task with other needs of shared memory, whose SMs have room for the launch and get none of
  /// it.
  [[nodiscard]] std::optional<TaskId> keeps_out(StepId step) const {
    const Span& span = schedule_.steps[step];
    const bool ruled_out = facts_.carve_out.settled && !facts_.carve_out.helped();
    if (ruled_out || facts_.steps[step].sms < facts_.device.sm_count ||
        sample_.us - span.ready_us < brief_us(facts_.device) ||
        (sample_.us < span.start_us && has_idle_sms(step))) {
      return std::nullopt;
    }
    const BlockResources& own = facts_.steps[step].footprint;
    std::optional<TaskId> keeper;
    double sms = 0;
    for (const BusySm& sm : sample_.sms) {
      const BlockResources& other = launch_of(sm.task);
      const bool differs =
          other.shared_bytes != own.shared_bytes || other.occupancy != own.occupancy;
      if (differs && !sm.is_shared && sm.has_room(block_of(step)) &&
          schedule_.steps[schedule_.step_of[sm.task]].last_start_us <= sample_.us) {
        keeper = sm.task;
        ++sms;
      }
    }
    return sms >= kept_out_sm_share * static_cast<double>(facts_.device.sm_count) ? keeper
                                                                                  : std::nullopt;
  }

  /// Nothing unless the SMs are full.
  [[nodiscard]] std::optional<Attribution> attribute_to_room(TaskId task) const {
    const std::optional<StepId> wanting = now_.backlog ? now_.backlog : next_;
    Load load = sample_.mean;
    if (now_.backlog) {
      // The SMs are as full as its blocks can make them, whatever the trace shows between blocks.
      const StepId own = schedule_.step_of[task];
      const StepId filler =
          schedule_.steps[own].blocks > facts_.steps[own].sms ? own : *now_.backlog;
      load = {};
      load.add(block_of(filler), static_cast<double>(facts_.steps[filler].footprint.occupancy));
    }
    if (load.threads >= (now_.backlog ? useful_thread_share : crowded_load)) {
      return Attribution{Cause::fills_gpu, task};
    }
    if (!wanting) return std::nullopt;
    const Load block = block_of(*wanting);
    const auto has_room = [&](const BusySm& sm) { return sm.has_room(block); };
    if (!now_.backlog && load.greatest() < crowded_load &&
        (has_idle_sms(*wanting) || std::ranges::any_of(sample_.sms, has_room))) {
      return std::nullopt;
    }
    load.add(block);
    if (load.greatest() == load.block_slots) return Attribution{Cause::block_slots, task, wanting};
    if (load.greatest() == load.shared_memory)
      return Attribution{Cause::shared_memory, task, wanting};
    return Attribution{load.greatest() == load.threads ? Cause::fills_gpu : Cause::registers, task,
                       wanting};
  }

  [[nodiscard]] std::optional<Cause> why_work_waits() const {
    if (now_.waiting) return why_waiting(*now_.waiting);
    if (now_.held) {
      const bool is_long = task_ && !is_brief(schedule_.steps[schedule_.step_of[*task_]]);
      return is_long ? Cause::stream_order : Cause::launch_bound;
    }
    if (now_.awaits_input) return Cause::dependency_chain;
    return std::nullopt;
  }

  [[nodiscard]] Cause why_it_lasts(TaskId task) const {
    const Span& span = schedule_.tasks[task];
    if (is_brief(span)) return Cause::brief_tail;
    if (span.length_us() > stalled_slowdown * facts_.tasks[task].alone_us) return Cause::unclear;
    if (2 * sample_.sms.size() < facts_.device.sm_count) return Cause::long_tail;
    return sample_.mean.greatest() < roomy_load ? Cause::few_blocks : Cause::unclear;
  }

  /// There is room for this launch, and the plan lets it go.
  [[nodiscard]] Cause why_waiting(StepId step) const {
    const Span& span = schedule_.steps[step];
    const double input_us = schedule_.tasks[facts_.steps[step].tasks.front()].ready_us;
    if (input_us > 0 && sample_.us - input_us < facts_.device.launch_us && now_.awaits_input) {
      return Cause::dependency_chain;
    }
    if (sample_.us - std::max(now_.latest_start_us, span.ready_us) < brief_us(facts_.device)) {
      return Cause::launch_bound;
    }
    // Without the gate, the host may not have issued it yet.
    if (!facts_.times.gated || span.start_us <= sample_.us) return Cause::unclear;
    // Which of them share one is the driver's choice.
    const bool shares_queue = schedule_.lanes > facts_.hardware_queues;
    return shares_queue || now_.running >= most_kernels_at_once ? Cause::hardware_queues
                                                                : Cause::unclear;
  }

  const RunFacts& facts_;
  const Schedule& schedule_;
  const SmSample& sample_;
  const Progress& now_;
  std::optional<StepId> next_;
  std::optional<TaskId> task_;
};

}  // namespace

Attribution attribute(const RunFacts& facts, const Schedule& schedule, const SmSample& sample,
                      const Progress& progress) {
  return Rules(facts, schedule, sample, progress).attribution();
}

bool is_many_waves(const RunFacts& facts, const Schedule& schedule, TaskId task) {
  return schedule.tasks[task].blocks >=
         3 * facts.device.sm_count * facts.tasks[task].alone.occupancy;
}

}  // namespace fatkernel
