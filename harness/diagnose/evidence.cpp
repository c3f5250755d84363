// The causes in which the GPU has room and waits. room_wording.cpp has the others.
#include "harness/diagnose/evidence.hpp"

#include <cctype>
#include <set>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include "harness/diagnose/wording.hpp"
#include "harness/support/text.hpp"

namespace fatkernel {
namespace {

std::size_t count_launches(const RunFacts& facts) {
  return std::ranges::count_if(facts.steps, &KnownStep::is_launch);
}

/// Whether most of the launches stand on one chain of dependent tasks.
bool is_mostly_a_chain(const RunFacts& facts) {
  std::vector<std::size_t> depths;
  for (const KnownTask& task : facts.tasks) {
    std::size_t depth = 0;
    for (const TaskId earlier : task.needs) depth = std::max(depth, depths[earlier]);
    depths.push_back(depth + (task.is_kernel() ? 1 : 0));
  }
  return std::ranges::max(depths) > std::max<std::size_t>(count_launches(facts) / 2, 1);
}

bool is_fused(const KnownStep& step) { return step.is_launch() && step.tasks.size() > 1; }

/// Leaves out what the plan does already.
Remedy how_to_wait_less(const RunFacts& facts) {
  const auto half_or_more = [&](std::size_t launches) {
    return launches > 0 && 2 * launches >= count_launches(facts);
  };
  const bool is_chain = is_mostly_a_chain(facts);
  const bool are_fused = half_or_more(std::ranges::count_if(facts.steps, is_fused));
  if ((is_chain || are_fused) && half_or_more(facts.early_launches)) {
    return {
        "its launches already use programmatic dependent launch, so make fewer: merge a producer "
        "with its consumer"};
  }
  if (is_chain) {
    return {
        "each launch needs the one before, so overlap them by programmatic dependent launch, "
        "or merge a producer with its consumer"};
  }
  return are_fused ? Remedy{"put the kernels in fewer fat launches", "persistent"}
                   : Remedy{"fuse the small kernels into a fat kernel", "fat"};
}

Finding launch_bound(const RunFacts& facts, std::string evidence) {
  std::vector remedies = {how_to_wait_less(facts)};
  if (!facts.as_graph) remedies.push_back({"replay the launches as a CUDA graph", "graph"});
  return {"launch-bound", "Launch-bound", Basis::measured, std::move(evidence),
          advise(facts, remedies)};
}

Finding near_floor(std::string evidence) {
  return {"none", "Little is left to gain", Basis::measured, std::move(evidence)};
}

Finding hardware_queues(const Case& at) {
  const auto is_event = [](const KnownTask& task) { return task.is_event(); };
  const char* const reorder = std::ranges::any_of(at.facts.tasks, is_event)
                                  ? "record fewer events, since each holds up the rest of its queue"
                                  : "issue every stream's first kernel before any second one";
  return {"hardware-queues", "Launches wait in shared hardware queues", Basis::modelled,
          fmt::format("{} a launch such as {} is free to start and does not, though it has room. "
                      "{} {} share {}, and at most 128 kernels run at once.",
                      at.when, at.waiter(), at.schedule.lanes,
                      at.facts.as_graph ? "branches" : "streams",
                      counted(at.facts.hardware_queues, "queue")),
          advise(at.facts, {{reorder},
                            {"raise CUDA_DEVICE_MAX_CONNECTIONS (up to 32)"},
                            {"fuse the kernels", "fat"}})};
}

/// Goes back from the last dependent task to end, each time to the input that came last.
Finding dependency_chain(const Case& at) {
  const auto end_of = [&](TaskId id) { return at.schedule.tasks[id].end_us; };
  std::vector<TaskId> dependent;
  for (TaskId id = 0; id < at.facts.tasks.size(); ++id) {
    if (!at.facts.tasks[id].needs.empty()) dependent.push_back(id);
  }
  std::map<std::string, double> times_us;
  std::size_t depth = 0;
  for (const std::vector<TaskId>* tasks = &dependent; !tasks->empty(); ++depth) {
    const TaskId last = std::ranges::max(*tasks, {}, end_of);
    times_us[at.facts.tasks[last].what] += at.schedule.tasks[last].length_us();
    tasks = &at.facts.tasks[last].needs;
  }
  const std::string slowest = greatest_of(times_us);
  const bool is_kernel = std::ranges::find(at.facts.tasks, slowest, &KnownTask::what)->is_kernel();
  return {
      "dependency-chain", "The dependency chain sets the time", Basis::measured,
      fmt::format("{} the tasks that have not started wait for an input, while {} are busy. The "
                  "chain that ends last has {}, and spends the most time in {}.",
                  at.when, at.busy, counted(depth, "task"), slowest),
      fmt::format("Drop edges that only a reused buffer makes, {}.",
                  is_kernel ? "merge the chain's kernels, or give each more blocks"
                            : "or take that work out of the chain")};
}

std::string blocks_of(const Case& at) {
  return fmt::format("{} of about {} us", counted(at.traced().blocks.size(), "block"),
                     three_digits(timing_of(at.traced()).block_us));
}

constexpr double crowded_slowdown = 1.3;

/// Whether its last block ran beside another of its blocks on one SM, and was slower than most.
bool ends_on_a_shared_sm(const TracedTask& task) {
  const Interval& last = *std::ranges::max_element(task.blocks, {}, &Interval::end_ns);
  const auto sharing = std::ranges::count_if(task.blocks, [&](const Interval& block) {
    return block.sm == last.sm && block.end_ns > last.start_ns;
  });
  const double last_us = static_cast<double>(last.end_ns - last.start_ns) / 1000;
  return sharing > 1 && last_us >= crowded_slowdown * timing_of(task).block_us;
}

Finding long_tail(const Case& at) {
  const Span& span = at.schedule.tasks[at.id];
  // What it needs has ended by the time that it is ready, so these are tasks that it could pass.
  const bool follows_other_work = std::ranges::any_of(at.schedule.tasks, [&](const Span& other) {
    return other.start_us < span.start_us && other.end_us > span.ready_us;
  });
  const bool could_go_first = follows_other_work &&
                              span.start_us - span.ready_us > 0.1 * at.schedule.end_us &&
                              (is_fused(at.step) || at.schedule.lanes > 1);
  Finding finding{
      "long-tail", "A long tail", Basis::measured,
      fmt::format(
          "{} only {} are busy, and little is left for the others. {} starts at {} us, with {}.",
          at.when, at.busy, at.name(), three_digits(span.start_us), blocks_of(at)),
      fmt::format("{} into more, shorter blocks.",
                  could_go_first ? "Start it first, or split it" : "Split it")};

  std::set<std::size_t> sms;
  for (const Interval& block : at.traced().blocks) sms.insert(block.sm);
  const bool is_bunched = 4 * sms.size() <= 3 * std::min(span.blocks, at.step.sms) ||
                          (span.blocks <= at.step.sms && ends_on_a_shared_sm(at.traced()));
  if (!is_bunched || span.length_us() < crowded_slowdown * at.task.alone_us) return finding;
  finding.title = "A long tail of blocks that share few SMs";
  finding.evidence += fmt::format(" They stand on {}, and alone it takes {} us.",
                                  counted(sms.size(), "SM"), three_digits(at.task.alone_us));
  finding.remedy = follows_other_work
                       ? "Start it first, while all SMs are free, or pad its shared memory until "
                         "one block fits on each."
                       : "Pad its shared memory until one block fits on each SM.";
  return finding;
}

Finding unclear(const Case& at) {
  const auto unseen = std::ranges::find_if(at.facts.tasks, [](const KnownTask& task) {
    return !task.is_kernel() && !task.is_copy() && !task.is_event();
  });
  if (unseen == at.facts.tasks.end()) {
    return unclear_because(
        fmt::format("{} no known cause applies. {} are busy.", at.when, at.busy));
  }
  return unclear_because(fmt::format(
      "{} no known cause applies. Some work ({}) leaves no trace, and may be what runs then.",
      at.when, unseen->what));
}

}  // namespace

std::string advise(const RunFacts& facts, const std::vector<Remedy>& remedies) {
  std::vector<std::string> open;
  std::vector<std::string> slower;
  for (const auto& [text, strategy] : remedies) {
    facts.slower_strategies.contains(strategy) ? slower.emplace_back(strategy)
                                               : open.emplace_back(text);
  }
  if (open.empty()) {
    const std::string tried = fmt::format("{} took more GPU or wall time", listed(slower));
    return facts.fastest_strategy.empty()
               ? fmt::format("None that was measured: {}.", tried)
               : fmt::format("Run it as {} does; {}.", facts.fastest_strategy, tried);
  }
  if (open.size() > 1) open.back().insert(0, "or ");
  std::string text = fmt::format("{}.", fmt::join(open, ", "));
  text.front() = static_cast<char>(std::toupper(text.front()));
  return text;
}

Finding describe(const RunFacts& facts, const Schedule& schedule, const Charge& charge) {
  const Case at{facts, schedule, charge};
  switch (charge.typical.cause) {
    case Cause::launch_bound:
      return launch_bound(facts,
                          fmt::format("{} the GPU has room and waits for the next of {}.", at.when,
                                      counted(count_launches(facts), "launch", "launches")));
    case Cause::fills_gpu:
    case Cause::arithmetic:
      return fills_gpu(at);
    case Cause::block_slots:
      return block_slots(at);
    case Cause::registers:
      return full_registers(at);
    case Cause::shared_memory:
      return full_shared_memory(at);
    case Cause::carve_out:
      return carve_out(at);
    case Cause::hardware_queues:
      return hardware_queues(at);
    case Cause::stream_order:
      return {"stream-order", "Independent tasks wait their turn", Basis::measured,
              fmt::format("{} a task has its inputs but must wait its turn, as {} does behind {}, "
                          "while {} are busy.",
                          at.when, at.waiter(), at.name(), at.busy),
              advise(facts, {{"give independent tasks a stream each", "streams"},
                             {"put the tasks on branches of a graph", "graph"},
                             {"fuse the kernels", "fat"}})};
    case Cause::dependency_chain:
      return dependency_chain(at);
    case Cause::long_tail:
      return long_tail(at);
    case Cause::few_blocks:
      return {"few-blocks", "Too few blocks to fill the GPU", Basis::measured,
              fmt::format("{} {} are busy, but the GPU is only {:.0f}% full. {} has {}.", at.when,
                          at.busy, 100 * at.charge.load.greatest(), at.name(), blocks_of(at)),
              "Split it into more, shorter blocks, or run other work beside it."};
    case Cause::brief_tail:
      return near_floor(
          fmt::format("{} it waits for its last blocks, such as {}'s {}. An empty "
                      "launch takes {} us.",
                      at.when, at.name(), blocks_of(at), three_digits(facts.device.launch_us)));
    case Cause::register_tax:
    case Cause::width_tax:
      return fusion_tax(at);
    case Cause::memory_bandwidth:
      return memory_bandwidth(at);
    case Cause::copies:
      return describe_copies(
          fmt::format("{} a copy is under way and {} are busy.", at.when, at.busy));
    case Cause::unclear:
      break;
  }
  return unclear(at);
}

Finding describe_slow_host(const RunFacts& facts) {
  return launch_bound(
      facts,
      fmt::format("The host takes {} us to queue {} launches, and the GPU only {} us to run them.",
                  three_digits(facts.times.submit_us), count_launches(facts),
                  three_digits(facts.times.gpu_us.median)));
}

Finding describe_near_floor(const RunFacts& facts) {
  return near_floor(fmt::format("It takes {} us, and an empty launch {}.",
                                three_digits(facts.times.gpu_us.median),
                                three_digits(facts.device.launch_us)));
}

Finding describe_copies(const std::string& evidence) {
  return {"copies", "Copies take the time", Basis::measured, evidence,
          "Copy less, or keep the data on the GPU. Pinned copies on a stream of their own can run "
          "beside kernels."};
}

Finding unclear_because(const std::string& evidence) {
  return {"unclear", "Unclear", Basis::measured, evidence,
          "Look inside the kernels with a profiler such as Nsight Compute."};
}

}  // namespace fatkernel
