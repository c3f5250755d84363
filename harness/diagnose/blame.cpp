#include "harness/diagnose/blame.hpp"

#include <algorithm>

namespace fatkernel {
namespace {

// docs/diagnosis.md states these thresholds.
constexpr double saturated_bus_share = 0.65;
constexpr double saturated_arithmetic_share = 0.5;
constexpr double useful_thread_share = 0.55;  // With more, other kernels would gain little room.
constexpr double crowded_load = 0.75;         // Blocks that come and go leave the rest unseen.
constexpr double half_load = 0.5;
constexpr double taxed_occupancy_ratio = 2;
constexpr double taxed_slowdown = 1.15;
constexpr double stalled_slowdown = 5;
constexpr double brief_launches = 2;  // In times of an empty launch.
constexpr std::size_t most_kernels_at_once = 128;

/// The state of the plan at one moment.
class Scene {
 public:
  Scene(const RunFacts& facts, const Schedule& schedule, const Moment& moment)
      : facts_(facts), schedule_(schedule), moment_(moment), task_(moment.largest) {
    for (TaskId id = 0; id < facts.tasks.size(); ++id) note_task(id);
    for (StepId id = 0; id < facts.steps.size(); ++id) note_step(id);
    // Had it not waited, all the work after the longest running task would still end before it.
    if (running_until_us_ - moment.us > schedule.end_us - running_until_us_) {
      waiting_ = held_ = std::nullopt;
      awaits_input_ = false;
    }
  }

  [[nodiscard]] Blame blame() const {
    if (running_ > 0) {
      if (backlog_ && is_taxed() && is_slowed()) return because(Cause::register_tax);
      if (moment_.bus_share >= saturated_bus_share) return because(Cause::memory_bandwidth);
      const std::optional<Cause> cause = why_full();
      if (cause != Cause::fills_gpu && moment_.arithmetic_share >= saturated_arithmetic_share) {
        return because(Cause::arithmetic);
      }
      if (cause) return because(*cause);
    }
    if (copying_) return {Cause::copies};
    if (unseen_) return {Cause::unclear};
    if (running_ == 0) return {Cause::launch_bound};
    if (waiting_) return because(why_waiting(*waiting_));
    if (held_) return because(is_brief() ? Cause::launch_bound : Cause::stream_order);
    if (awaits_input_) return because(Cause::dependency_chain);
    if (!task_ || has_turns_left_ || is_stalled()) return because(Cause::unclear);
    if (2 * moment_.sms.size() < facts_.device.sm_count) return because(Cause::long_tail);
    return because(moment_.mean.greatest() < half_load ? Cause::few_blocks : Cause::unclear);
  }

 private:
  void note_task(TaskId id) {
    if (!facts_.tasks[id].is_kernel()) return;
    const Span& task = schedule_.tasks[id];
    const StepId step = schedule_.step_of[id];
    if (task.start_us <= moment_.us) {
      if (task.last_start_us > moment_.us) return;
      running_until_us_ = std::max(running_until_us_, task.end_us);
    } else if (moment_.us < task.ready_us) {
      awaits_input_ = true;
    } else if (!held_ && moment_.us < schedule_.steps[step].ready_us) {
      held_ = step;
    }
  }

  void note_step(StepId id) {
    const KnownStep& step = facts_.steps[id];
    const Span& span = schedule_.steps[id];
    const bool runs = span.runs_at(moment_.us);
    if (!step.is_launch()) {
      const bool is_copy = facts_.tasks[step.tasks.front()].what == "copy";
      (is_copy && span.seen ? copying_ : unseen_) |= runs;
      return;
    }
    running_ += runs ? 1 : 0;
    if (span.start_us <= moment_.us) latest_start_us_ = std::max(latest_start_us_, span.start_us);
    if (moment_.us >= span.last_start_us || (!runs && moment_.us < span.ready_us)) return;

    // It has blocks that could have started, and have not.
    if (runs && step.loops) {
      // The trace shows no block between its turns, so a full GPU may seem far from full.
      if (moment_.mean.greatest() >= (awaits_input_ ? half_load : half_load / 2)) backlog_ = id;
      has_turns_left_ = true;
    } else if (runs && span.blocks > step.sms * step.footprint.occupancy) {
      // A small partition may be full while most of the GPU has room.
      if (2 * step.sms >= facts_.device.sm_count) backlog_ = id;
    } else if (!waiting_ || span.ready_us < schedule_.steps[*waiting_].ready_us) {
      waiting_ = id;
    }
  }

  [[nodiscard]] std::optional<StepId> next() const { return waiting_ ? waiting_ : held_; }

  [[nodiscard]] Blame because(Cause cause) const {
    if (task_ || !backlog_) return {cause, task_, next()};
    // Between two blocks, the launch's task that was last to start.
    const std::vector<TaskId>& tasks = facts_.steps[*backlog_].tasks;
    const auto later = std::ranges::find_if(
        tasks, [&](TaskId task) { return schedule_.tasks[task].last_start_us >= moment_.us; });
    return {cause, *later, next()};
  }

  [[nodiscard]] Load block_of(StepId step) const {
    return load_of(facts_.steps[step].footprint, facts_.device);
  }

  [[nodiscard]] double brief_us() const { return brief_launches * facts_.device.launch_us; }

  [[nodiscard]] bool is_brief() const {
    return !task_ || schedule_.steps[schedule_.step_of[*task_]].length_us() < brief_us();
  }

  [[nodiscard]] bool has_idle_sms(StepId step) const {
    return moment_.sms.size() < facts_.steps[step].sms;
  }

  /// Whether the running task has far fewer blocks on an SM for another member's registers.
  [[nodiscard]] bool is_taxed() const {
    if (!task_) return false;
    const Footprint& own = facts_.tasks[*task_].alone;
    const Footprint& fused = facts_.steps[schedule_.step_of[*task_]].footprint;
    const std::size_t fit =
        occupancy(facts_.device, fused.registers, own.threads, own.shared_bytes);
    return static_cast<double>(own.occupancy) >= taxed_occupancy_ratio * static_cast<double>(fit);
  }

  /// Whether something else than its own work makes the running task last.
  [[nodiscard]] bool is_stalled() const {
    return task_ && schedule_.tasks[*task_].length_us() >
                        (stalled_slowdown * facts_.tasks[*task_].alone_us) + brief_us();
  }

  [[nodiscard]] bool is_slowed() const {
    return task_ && is_many_waves(facts_, schedule_, *task_) &&
           schedule_.tasks[*task_].length_us() >= taxed_slowdown * facts_.tasks[*task_].alone_us;
  }

  [[nodiscard]] std::optional<Cause> why_full() const {
    Load load = moment_.mean;
    if (backlog_) {
      if (task_ && is_taxed() && !is_many_waves(facts_, schedule_, *task_)) {
        return Cause::register_tax;
      }
      // The SMs are as full as its blocks can make them, whatever the trace shows between blocks.
      const StepId step = task_ ? schedule_.step_of[*task_] : *backlog_;
      const bool has_waves = schedule_.steps[step].blocks > facts_.steps[step].sms;
      const StepId filler = has_waves ? step : *backlog_;
      load = {};
      load.add(block_of(filler), static_cast<double>(facts_.steps[filler].footprint.occupancy));
    }
    if (load.threads >= useful_thread_share && (backlog_ || load.threads >= crowded_load)) {
      return Cause::fills_gpu;
    }
    if (backlog_) {
      load.add(block_of(*backlog_));
    } else if (const std::optional<StepId> step = next()) {
      const bool fits = has_idle_sms(*step) || moment_.sms_with_room(block_of(*step)) > 0;
      if (fits && load.greatest() < crowded_load) return std::nullopt;
      load.add(block_of(*step));
    } else {
      return std::nullopt;
    }
    if (load.greatest() == load.block_slots) return Cause::block_slots;
    if (load.greatest() == load.shared_memory) return Cause::shared_memory;
    return load.greatest() == load.threads ? Cause::fills_gpu : Cause::registers;
  }

  /// There is room for this launch, and the plan lets it go.
  [[nodiscard]] Cause why_waiting(StepId step) const {
    const double ready_us = schedule_.steps[step].ready_us;
    const double input_us = schedule_.tasks[facts_.steps[step].tasks.front()].ready_us;
    if (input_us > 0 && moment_.us - input_us < facts_.device.launch_us && awaits_input_) {
      return Cause::dependency_chain;
    }
    const double since_us = std::max(latest_start_us_, ready_us);
    if (moment_.us - since_us < brief_us() || !facts_.times.gated) return Cause::launch_bound;
    if (running_ >= most_kernels_at_once) return Cause::hardware_queues;
    if (task_ && !has_idle_sms(step)) {
      const Footprint& resident = facts_.steps[schedule_.step_of[*task_]].footprint;
      const Footprint& kept_out = facts_.steps[step].footprint;
      const bool differ = resident.shared_bytes != kept_out.shared_bytes ||
                          resident.occupancy != kept_out.occupancy;
      if (differ && (!facts_.carve_out.settled || facts_.carve_out.helped())) {
        return Cause::carve_out;
      }
    }
    const bool started = schedule_.steps[step].start_us <= moment_.us;
    return !started && facts_.steps[step].lane >= facts_.hardware_queues ? Cause::hardware_queues
                                                                         : Cause::unclear;
  }

  const RunFacts& facts_;
  const Schedule& schedule_;
  const Moment& moment_;
  std::optional<TaskId> task_;
  std::size_t running_ = 0;  // Launches.
  double latest_start_us_ = 0;
  double running_until_us_ = 0;    // The last end of a task whose blocks have all started.
  std::optional<StepId> backlog_;  // It runs, and has more blocks than fit at once.
  std::optional<StepId> waiting_;  // The plan lets it go, and it has yet to get its SMs.
  std::optional<StepId> held_;     // One of its tasks has its inputs, and the plan holds it back.
  bool awaits_input_ = false;
  bool has_turns_left_ = false;
  bool copying_ = false;
  bool unseen_ = false;
};

}  // namespace

Blame find_blame(const RunFacts& facts, const Schedule& schedule, const Moment& moment) {
  return Scene(facts, schedule, moment).blame();
}

bool is_many_waves(const RunFacts& facts, const Schedule& schedule, TaskId task) {
  return schedule.tasks[task].blocks >=
         3 * facts.device.sm_count * facts.tasks[task].alone.occupancy;
}

TaskId hungriest_of(const RunFacts& facts, StepId step) {
  return std::ranges::max(facts.steps[step].tasks, {},
                          [&](TaskId task) { return facts.tasks[task].alone.registers; });
}

}  // namespace fatkernel
