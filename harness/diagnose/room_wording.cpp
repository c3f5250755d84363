// The causes in which blocks lack room, or the hardware is at its limit.
#include "harness/diagnose/wording.hpp"
#include "harness/support/text.hpp"

namespace fatkernel {
namespace {

std::string launch_name(const RunFacts& facts, const KnownStep& step, const std::string& kernel) {
  const auto differs = [&](TaskId task) { return facts.tasks[task].what != kernel; };
  return std::ranges::any_of(step.tasks, differs) ? "the fat kernel that runs " + kernel : kernel;
}

std::string thread_share(const Case& at) {
  const BlockResources& launch = at.step.footprint;
  return fmt::format("{:.0f}% of the threads it could run",
                     100.0 * static_cast<double>(launch.occupancy * launch.threads) /
                         static_cast<double>(at.facts.device.threads_per_sm));
}

struct Shortage {
  std::string evidence;
  std::string hungrier;   // Of the running and the waiting launch.
  const KnownStep* step;  // That launch.
};

Shortage describe_shortage(const Case& at, double Load::* resource,
                           std::string (*amount)(const BlockResources&)) {
  const std::string running = launch_name(at.facts, at.step, at.task.what);
  const KnownStep& waiting = at.facts.steps[at.charge.typical.waiting.value_or(0)];
  const auto share = [&](const KnownStep& step) {
    return load_of(step.footprint, at.facts.device).*resource;
  };
  if (share(waiting) > share(at.step)) {
    const std::string name = launch_name(at.facts, waiting, at.facts.tasks[waiting.tasks[0]].what);
    return {fmt::format("{} {} waits for room. At {}, its blocks do not fit beside those of {}.",
                        at.when, name, amount(waiting.footprint), running),
            name, &waiting};
  }
  return {fmt::format("{} blocks wait for room. At {}, an SM holds {} of {}, which is {}.", at.when,
                      amount(at.step.footprint), counted(at.step.footprint.occupancy, "block"),
                      running, thread_share(at)),
          running, &at.step};
}

}  // namespace

Finding fills_gpu(const Case& at) {
  const std::string& kernel = at.task.what;
  Finding finding{
      "fills-gpu", "The kernels together fill the GPU", Basis::measured,
      fmt::format("{} {} are busy, mostly with {}, and {:.0f}% of all threads are in use.", at.when,
                  at.busy, kernel, 100 * at.charge.load.threads),
      fmt::format("Overlap has little to add. Give {} less to do, or make it faster.", kernel)};
  const bool seems_roomy = at.charge.load.threads < useful_thread_share;
  if (at.charge.typical.cause == Cause::arithmetic ||
      (seems_roomy && at.charge.arithmetic_share >= saturated_arithmetic_share)) {
    finding.basis = Basis::modelled;
    finding.evidence = fmt::format("{} arithmetic, mostly of {}, comes to {:.0f}% of the peak.",
                                   at.when, kernel, 100 * at.charge.arithmetic_share);
  } else if (seems_roomy) {
    finding.basis = Basis::modelled;
    finding.evidence +=
        " Yet blocks wait, so the other room is held by blocks that are starting or ending.";
    if (timing_of(at.traced()).block_us < at.facts.device.launch_us) {
      finding.remedy =
          fmt::format("Give each block of {} more to do, so that fewer are needed.", kernel);
    }
  }
  const std::size_t wave = at.step.sms * at.step.footprint.occupancy;
  if (at.traced().blocks.size() < wave) return finding;
  finding.title = "One kernel already fills the GPU";
  finding.evidence += fmt::format(" {} has {} blocks, and {} fit at once.", at.name(),
                                  at.traced().blocks.size(), wave);
  return finding;
}

Finding block_slots(const Case& at) {
  return {
      "block-slots", "Block slots are full", Basis::modelled,
      fmt::format("{} blocks wait for room. An SM holds at most {} blocks, and those of {} have "
                  "only {}, which is {}.",
                  at.when, at.facts.device.blocks_per_sm, at.task.what,
                  counted(at.step.footprint.threads, "thread"), thread_share(at)),
      fmt::format("Give {} fewer, larger blocks, of 128 threads or more.", at.task.what)};
}

Finding full_registers(const Case& at) {
  const Shortage shortage =
      describe_shortage(at, &Load::registers, [](const BlockResources& block) {
        return fmt::format("{} registers for each of {} threads", block.registers, block.threads);
      });
  return {"registers", "Registers are full", Basis::modelled, shortage.evidence,
          fmt::format("Cap the registers of {} with __launch_bounds__ or __maxnreg__, and time it "
                      "again, since it may spill.",
                      shortage.hungrier)};
}

Finding full_shared_memory(const Case& at) {
  const Shortage shortage =
      describe_shortage(at, &Load::shared_memory, [](const BlockResources& block) {
        return fmt::format("{} bytes a block", block.shared_bytes);
      });
  Finding finding{"shared-memory", "Shared memory is full", Basis::modelled, shortage.evidence,
                  fmt::format("Give {} less shared memory a block.", shortage.hungrier)};
  const KnownStep& step = *shortage.step;
  std::size_t needed_bytes = 0;
  for (const TaskId task : step.tasks) {
    needed_bytes = std::max(needed_bytes, at.facts.tasks[task].alone.shared_bytes);
  }
  constexpr std::size_t fusing_bytes = 1024;  // More than fusing ever adds.
  if (step.footprint.shared_bytes > needed_bytes + fusing_bytes) {
    finding.remedy =
        "The plan pads those blocks to spread them over the SMs. To try it without, "
        "take min_shared_bytes out of its file and run that with --plan.";
  } else if (step.tasks.size() > 1) {
    finding.remedy += " A fat kernel takes its largest member's, so launch that one apart.";
  }
  return finding;
}

Finding carve_out(const Case& at) {
  const CarveOutTrial& trial = at.facts.carve_out;
  Finding finding{
      "carve-out", "The carve-outs differ", Basis::modelled,
      fmt::format(
          "{} {} would fit beside {} and is kept off its SMs: an SM changes its split of L1 "
          "and shared memory only when it is empty.",
          at.when, at.waiter(), at.name()),
      "Give both kernels one cudaFuncAttributePreferredSharedMemoryCarveout."};
  if (!trial.settled) return finding;
  finding.basis = Basis::measured;
  finding.remedy +=
      fmt::format(" With {}%, the run took {} us in place of {}.", trial.pct,
                  three_digits(trial.after_us.median), three_digits(trial.before_us.median));
  return finding;
}

Finding fusion_tax(const Case& at) {
  const bool by_width = at.charge.typical.cause == Cause::width_tax;
  const auto amount = [&](const BlockResources& block) {
    return by_width ? block.threads : static_cast<std::size_t>(block.registers);
  };
  const KnownTask& greatest = at.facts.tasks[std::ranges::max(
      at.step.tasks, {}, [&](TaskId task) { return amount(at.facts.tasks[task].alone); })];
  const BlockResources& fused = at.step.footprint;
  // Otherwise the fused code itself takes them, as a loop over tickets does.
  const bool is_members = 5 * amount(greatest.alone) > 4 * amount(fused);
  Finding finding{
      by_width ? "width-tax" : "register-tax",
      fmt::format("The fat kernel pays for its {} member", by_width ? "widest" : "hungriest"),
      Basis::modelled,
      fmt::format("{} {} runs with {} {} in place of {}, since {}. So {} on an SM and not {}.",
                  at.when, at.task.what, amount(fused), by_width ? "threads a block" : "registers",
                  amount(at.task.alone),
                  is_members ? fmt::format("{} takes {}", greatest.what, amount(greatest.alone))
                             : "the fused code takes them",
                  counted(fused.occupancy, "block fits", "blocks fit"), at.task.alone.occupancy),
      advise(at.facts, {{fmt::format("launch {} apart, beside the others",
                                     is_members ? greatest.what : at.task.what),
                         at.facts.tasks.size() == 2 ? "graph" : ""}})};
  if (!is_members) finding.title = "The fat kernel takes more registers than its members";
  if (!is_many_waves(at.facts, at.schedule, at.id)) return finding;
  finding.basis = Basis::measured;
  finding.evidence += fmt::format(" It takes {} us, and {} alone.",
                                  three_digits(at.schedule.tasks[at.id].length_us()),
                                  three_digits(at.task.alone_us));
  return finding;
}

Finding memory_bandwidth(const Case& at) {
  std::map<std::string, double> bytes;
  for (const KnownTask& task : at.facts.tasks) bytes[task.what] += task.bus_bytes;
  const double peak = at.facts.device.peak_tb_per_s;
  const std::string rate =
      at.charge.bus_share < 1 ? fmt::format("{:.2f} TB/s, of a peak of", at.charge.bus_share * peak)
                              : "the peak of";
  return {"memory-bandwidth", "Memory bandwidth is used up", Basis::modelled,
          fmt::format("{} the ranges that L2 cannot hold come to {} {:.2f} TB/s. Most are {}'s.",
                      at.when, rate, peak, greatest_of(bytes)),
          "Move fewer bytes: use narrower types, merge a producer with its consumer, or work in "
          "tiles that stay in L2."};
}

}  // namespace fatkernel
