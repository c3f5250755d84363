#include "harness/diagnose/evidence.hpp"

#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "harness/report/verdict.hpp"

namespace fatkernel {
namespace {

std::string counted(std::size_t count, const char* one, const char* many) {
  return fmt::format("{} {}", count, count == 1 ? one : many);
}

std::string launches_of(const RunFacts& facts) {
  return counted(std::ranges::count_if(facts.steps, &KnownStep::is_launch), "launch", "launches");
}

Finding launch_bound(const RunFacts& facts, std::string evidence) {
  return {"launch-bound", "Launch-bound", Basis::measured, std::move(evidence),
          facts.as_graph
              ? "Launch fewer, larger kernels: fuse the small ones into a fat kernel."
              : "Fuse the small kernels into a fat kernel, or replay them as a CUDA graph."};
}

class Words {
 public:
  Words(const RunFacts& facts, const Schedule& schedule, const Charge& charge)
      : facts_(facts),
        schedule_(schedule),
        charge_(charge),
        task_(charge.typical.task.value_or(0)),
        step_(schedule.step_of[task_]),
        kernel_(facts.tasks[task_].what),
        launch_(facts.steps[step_].footprint),
        when_(fmt::format("For {:.0f}% of the run", charge.pct)),
        busy_(fmt::format("{:.0f} of {} SMs", charge.busy_sms, facts.device.sm_count)) {}

  [[nodiscard]] Finding finding() const {
    switch (charge_.typical.cause) {
      case Cause::launch_bound:
        return launch_bound(
            facts_, fmt::format("{} the GPU has room and waits for the next of {}: kernels end "
                                "about as fast as they can be started.",
                                when_, launches_of(facts_)));
      case Cause::fills_gpu:
      case Cause::arithmetic:
        return fills_gpu();
      case Cause::block_slots:
        return {"block-slots", "Block slots are full", Basis::modelled,
                no_room(fmt::format("An SM holds at most {} blocks, and those of {} have only {}",
                                    facts_.device.blocks_per_sm, kernel_,
                                    counted(launch_.threads, "thread", "threads"))),
                "Give it fewer, larger blocks, of 128 threads or more."};
      case Cause::registers:
        return {"registers", "Registers are full", Basis::modelled,
                no_room(fmt::format("At {} registers a thread, {}", launch_.registers, fit())),
                "Cap its registers with __launch_bounds__ or __maxnreg__, and time it again, since "
                "it may spill."};
      case Cause::shared_memory:
        return {"shared-memory", "Shared memory is full", Basis::modelled,
                no_room(fmt::format("At {} bytes a block, {}", launch_.shared_bytes, fit())),
                "Take less shared memory a block. A fat kernel takes its largest member's, so "
                "launch that one apart."};
      case Cause::carve_out:
        return carve_out();
      case Cause::hardware_queues:
        return hardware_queues();
      case Cause::stream_order:
        return {"stream-order", "Independent tasks wait their turn", Basis::measured,
                fmt::format("{} {} has its inputs but stands behind {}, while {} are busy.", when_,
                            waiter(), kernel_, busy_),
                "Put independent tasks on streams or graph branches of their own, or fuse them."};
      case Cause::dependency_chain:
        return dependency_chain();
      case Cause::long_tail:
        return long_tail();
      case Cause::few_blocks:
        return {"few-blocks", "Too few blocks to fill the GPU", Basis::measured,
                fmt::format("{} {} are busy, and have room for more. {} has {} of about {} us.",
                            when_, busy_, schedule_.traced[task_]->name,
                            counted(schedule_.tasks[task_].blocks, "block", "blocks"),
                            three_digits(timing_of(*schedule_.traced[task_]).block_us)),
                "Split it into more, shorter blocks, or run other work beside it."};
      case Cause::register_tax:
        return register_tax();
      case Cause::memory_bandwidth:
        return {"memory-bandwidth", "Memory bandwidth is used up", Basis::modelled,
                fmt::format("{} the tasks' ranges that L2 cannot hold come to {:.2f} TB/s, of a "
                            "peak of {:.2f}; {} runs for most of that.",
                            when_, charge_.bus_share * facts_.device.peak_tb_per_s,
                            facts_.device.peak_tb_per_s, kernel_),
                "Move fewer bytes: use narrower types, merge a producer with its consumer, or work "
                "in tiles that stay in L2."};
      case Cause::copies:
        return {"copies", "Copies take the time", Basis::measured,
                fmt::format("{} a copy is under way and {} are busy.", when_, busy_),
                "Copy less, or keep the data on the GPU. Pinned copies on a stream of their own "
                "can run beside kernels."};
      case Cause::unclear:
        break;
    }
    return unclear();
  }

 private:
  [[nodiscard]] std::string waiter() const {
    const std::optional<StepId> step = charge_.typical.waiting;
    if (!step) return "other work";
    const TaskId task = std::ranges::min(facts_.steps[*step].tasks, {},
                                         [&](TaskId id) { return schedule_.tasks[id].ready_us; });
    return schedule_.traced[task]->name;
  }

  [[nodiscard]] std::string fit() const {
    return fmt::format("an SM holds {} of {}{}", counted(launch_.occupancy, "block", "blocks"),
                       facts_.steps[step_].tasks.size() > 1 ? "the fat kernel that runs " : "",
                       kernel_);
  }

  [[nodiscard]] std::string no_room(const std::string& reason) const {
    const double thread_pct = 100.0 * static_cast<double>(launch_.occupancy * launch_.threads) /
                              static_cast<double>(facts_.device.threads_per_sm);
    return fmt::format("{} blocks wait for room. {}, which is {:.0f}% of the threads it could run.",
                       when_, reason, thread_pct);
  }

  [[nodiscard]] Finding fills_gpu() const {
    const std::size_t wave = facts_.device.sm_count * facts_.tasks[task_].alone.occupancy;
    const std::size_t blocks = schedule_.tasks[task_].blocks;
    Finding finding{
        "fills-gpu", "The kernels together fill the GPU", Basis::measured,
        fmt::format("{} {} are busy, mostly with {}, and have little room for more.", when_, busy_,
                    kernel_),
        fmt::format("Overlap has little to add. Give {} less to do, or make it faster.", kernel_)};
    if (charge_.typical.cause == Cause::arithmetic) {
      finding.basis = Basis::modelled;
      finding.evidence = fmt::format("{} arithmetic, mostly of {}, comes to {:.0f}% of the peak.",
                                     when_, kernel_, 100 * charge_.arithmetic_share);
    }
    if (blocks < wave) return finding;
    finding.title = "One kernel already fills the GPU";
    finding.evidence += fmt::format(" {} has {} blocks, and {} fit at once.",
                                    schedule_.traced[task_]->name, blocks, wave);
    return finding;
  }

  [[nodiscard]] Finding carve_out() const {
    const CarveOutTrial& trial = facts_.carve_out;
    Finding finding{
        "carve-out", "The carve-outs differ", Basis::modelled,
        fmt::format("{} {} would fit beside {} and is kept off its SMs: an SM changes its split "
                    "of L1 and shared memory only when it is empty.",
                    when_, waiter(), kernel_),
        "Give both kernels one cudaFuncAttributePreferredSharedMemoryCarveout."};
    if (!trial.settled) return finding;
    finding.basis = Basis::measured;
    finding.remedy +=
        fmt::format(" With {}%, the run took {} us in place of {}.", trial.pct,
                    three_digits(trial.after_us.median), three_digits(trial.before_us.median));
    return finding;
  }

  [[nodiscard]] Finding hardware_queues() const {
    std::set<std::size_t> lanes;
    for (const KnownStep& step : facts_.steps) lanes.insert(step.lane);
    return {"hardware-queues", "Launches wait in shared hardware queues", Basis::modelled,
            fmt::format("{} a launch such as {} is free to start and does not, though it has room. "
                        "{} {} share {}, and at most 128 kernels run at once.",
                        when_, waiter(), lanes.size(), facts_.as_graph ? "branches" : "streams",
                        counted(facts_.hardware_queues, "queue", "queues")),
            "Issue every stream's first kernel before any second one, raise "
            "CUDA_DEVICE_MAX_CONNECTIONS (up to 32), or fuse the kernels."};
  }

  [[nodiscard]] Finding dependency_chain() const {
    // Back from the last task to end, by the input that came last.
    const auto end_of = [&](TaskId id) { return schedule_.tasks[id].end_us; };
    TaskId task =
        std::ranges::max_element(schedule_.tasks, {}, &Span::end_us) - schedule_.tasks.begin();
    std::size_t depth = 1;
    for (; !facts_.tasks[task].needs.empty(); ++depth) {
      task = std::ranges::max(facts_.tasks[task].needs, {}, end_of);
    }
    return {"dependency-chain", "The dependency chain sets the time", Basis::measured,
            fmt::format("{} the tasks that have not started wait for an input, most often from "
                        "{}, while {} are busy. The chain that ends last is {} long.",
                        when_, kernel_, busy_, counted(depth, "task", "tasks")),
            "Drop edges that only a reused buffer makes, merge the chain's kernels, or give each "
            "more blocks."};
  }

  [[nodiscard]] Finding long_tail() const {
    const Span& span = schedule_.tasks[task_];
    const TracedTask& traced = *schedule_.traced[task_];
    const bool late = span.start_us - span.ready_us > 0.1 * schedule_.end_us;
    return {"long-tail", "A long tail", Basis::measured,
            fmt::format("{} only {} are busy, and little is left for the others. {} starts at {} "
                        "us, with {} of about {} us.",
                        when_, busy_, traced.name, three_digits(span.start_us),
                        counted(span.blocks, "block", "blocks"),
                        three_digits(timing_of(traced).block_us)),
            fmt::format("{} into more, shorter blocks.",
                        late ? "Start it first, or split it" : "Split it")};
  }

  [[nodiscard]] Finding register_tax() const {
    const KnownTask& own = facts_.tasks[task_];
    const KnownTask& hungriest = facts_.tasks[hungriest_of(facts_, step_)];
    const bool is_timed = is_many_waves(facts_, schedule_, task_);
    return {"register-tax", "The fat kernel pays for its hungriest member",
            is_timed ? Basis::measured : Basis::modelled,
            fmt::format("{} {} runs with {} registers in place of {}, since {} takes {}. So {} fit "
                        "on an SM and not {}.{}",
                        when_, kernel_, launch_.registers, own.alone.registers, hungriest.what,
                        hungriest.alone.registers, counted(launch_.occupancy, "block", "blocks"),
                        own.alone.occupancy,
                        is_timed ? fmt::format(" It takes {} us, and {} alone.",
                                               three_digits(schedule_.tasks[task_].length_us()),
                                               three_digits(own.alone_us))
                                 : ""),
            fmt::format("Launch {} apart, beside the others.", hungriest.what)};
  }

  [[nodiscard]] Finding unclear() const {
    const auto unseen = std::ranges::find_if(facts_.tasks, [](const KnownTask& task) {
      return !task.is_kernel() && task.what != "copy";
    });
    if (unseen != facts_.tasks.end()) {
      return unclear_because(fmt::format(
          "{} no known cause applies. Some work ({}) leaves no trace, and may be what runs then.",
          when_, unseen->what));
    }
    return unclear_because(
        fmt::format("{} no known cause applies: {} are busy, with room for more.", when_, busy_));
  }

  const RunFacts& facts_;
  const Schedule& schedule_;
  const Charge& charge_;
  TaskId task_;
  StepId step_;
  std::string kernel_;
  Footprint launch_;
  std::string when_;
  std::string busy_;
};

}  // namespace

Finding describe(const RunFacts& facts, const Schedule& schedule, const Charge& charge) {
  return Words(facts, schedule, charge).finding();
}

Finding describe_slow_host(const RunFacts& facts) {
  return launch_bound(
      facts, fmt::format("The host takes {} us to queue {}, and the GPU only {} us to run them.",
                         three_digits(facts.times.submit_us), launches_of(facts),
                         three_digits(facts.times.gpu_us.median)));
}

Finding describe_near_floor(const RunFacts& facts) {
  return {
      "none", "Little is left to gain", Basis::measured,
      fmt::format("It takes {} us, and an empty launch {}.",
                  three_digits(facts.times.gpu_us.median), three_digits(facts.device.launch_us))};
}

Finding unclear_because(const std::string& evidence) {
  return {"unclear", "Unclear", Basis::measured, evidence,
          "Look inside the kernels with a profiler such as Nsight Compute."};
}

}  // namespace fatkernel
