#include "harness/import/recording/original.hpp"

#include <algorithm>
#include <iterator>
#include <map>
#include <utility>

#include <fmt/format.h>

#include "harness/plan/lanes.hpp"
#include "harness/report/text.hpp"
#include "harness/support/text.hpp"
#include "harness/support/vectors.hpp"

namespace fatkernel::record {
namespace {

Strategy given_strategy(const char* name, Plan plan) {
  return {.name = name,
          .plan = [plan = std::move(plan)](const Problem&) { return std::vector{plan}; },
          .is_given = true};
}

/// A wait after the last task is left out, since every timed run ends in one.
Plan plan_on_streams(const Recording& recording, const Dependencies& order) {
  std::vector<Step> steps;
  std::size_t streams = 0, waits = 0;
  for (const RecordedTask& task : recording.tasks) {
    const bool blocks = task.blocks && &task != &recording.tasks.back();
    steps.push_back({.tasks = {steps.size()}, .lane = task.stream, .blocking = blocks});
    streams = std::max(streams, task.stream + 1);
    waits += blocks ? 1 : 0;
  }
  link_lanes(steps, order);
  return {fmt::format("the program's {}{}", counted(streams, "stream"),
                      waits > 0 ? " and " + counted(waits, "host wait") : ""),
          std::move(steps)};
}

Plan plan_as_graph(const char* summary, const Dependencies& order) {
  Plan plan{summary, std::vector<Step>(order.size()), true};
  for (TaskId task = 0; task < order.size(); ++task) plan.steps[task].tasks = {task};
  deal_to_lanes(plan.steps, order, no_limit);
  return plan;
}

std::vector<HostWait> find_waits(const Recording& recording, const Mix& mix) {
  std::vector<HostWait> waits;
  std::size_t downloaded = 0;
  for (TaskId id = 0; id < recording.tasks.size(); ++id) {
    const RecordedTask& task = recording.tasks[id];
    const auto* const copy = std::get_if<CopyTask>(&task.work);
    if (copy != nullptr && recording.memory[copy->to.buffer].buffer.space != Space::device &&
        recording.memory[copy->from.buffer].buffer.space == Space::device) {
      downloaded += copy->bytes;
    }
    if (task.host_wait.empty()) continue;
    waits.push_back({task.host_wait, mix.tasks[id].name, task.line, std::exchange(downloaded, 0),
                     id + 1 == recording.tasks.size()});
  }
  return waits;
}

}  // namespace

Original describe_original(const Recording& recording, const Mix& mix) {
  Original original{
      fmt::format("{}: {}, on {}", recording.program, recording.stretch, recording.gpu)};
  const Dependencies order = to_vector(recording.tasks, &RecordedTask::after);
  if (recording.is_graph) {
    original.strategies = {
        given_strategy(original_strategy, plan_as_graph("the program's graph", order))};
  } else {
    original.strategies = {
        given_strategy(original_strategy, plan_on_streams(recording, order)),
        given_strategy(captured_strategy, plan_as_graph("the program's order, as a graph", order))};
  }
  original.waits = find_waits(recording, mix);
  original.changes_memory = std::ranges::any_of(recording.memory, [](const Memory& memory) {
    const Buffer& buffer = memory.buffer;
    const bool is_download = buffer.space == Space::pinned || buffer.space == Space::pageable;
    return !is_download && buffer.expect && buffer.expect->data != buffer.init.data;
  });
  original.shares_memory = std::ranges::any_of(recording.memory, [](const Memory& memory) {
    const Buffer& buffer = memory.buffer;
    return (memory.is_managed || buffer.space == Space::mapped) && buffer.expect &&
           buffer.expect->data != buffer.init.data;
  });
  return original;
}

std::vector<std::string> describe_waits(const Original& original) {
  constexpr std::size_t most_lines = 5;
  const std::vector<HostWait>& waits = original.waits;
  if (waits.empty()) return {};
  const auto between = std::ranges::count(waits, false, &HostWait::is_last);
  std::vector<std::string> lines = {
      between > 0
          ? fmt::format("The host waits for the GPU {} between launches. No plan can remove that "
                        "by itself: "
                        "every row{} leaves the waits out, and holds only if your program can.",
                        between == 1 ? "once" : fmt::format("{} times", between),
                        original.is_graph() ? "" : " but `original`")
          : "The host waits for the GPU at the end of the stretch, which no plan can remove."};
  for (const HostWait& wait : std::span(waits).first(std::min(waits.size(), most_lines))) {
    lines.push_back(fmt::format("  after {} (line {}), in {}{}", wait.task, wait.line, wait.call,
                                wait.bytes_read > 0 ? fmt::format(", and reads {} of results",
                                                                  counted(wait.bytes_read, "byte"))
                                                    : ""));
  }
  if (waits.size() > most_lines) {
    const auto reads =
        std::ranges::count_if(std::span(waits).subspan(most_lines),
                              [](const HostWait& wait) { return wait.bytes_read > 0; });
    lines.push_back(
        fmt::format("  and {} more, of which {} read results; see host_wait in the file",
                    waits.size() - most_lines, reads));
  }
  if (original.shares_memory)
    lines.emplace_back("  At each, it may read what the GPU wrote to managed or mapped memory.");
  return lines;
}

std::vector<std::string> advise(const Original& original, std::span<const Row> rows,
                                const std::optional<Plan>& auto_plan) {
  constexpr double least_gain = 1.05;
  const auto fastest = [&](auto counts) {
    std::optional<std::pair<Times, std::string>> best;
    for (const Row& row : rows) {
      if (row.times && counts(row.strategy) && (!best || row.times->wall_us < best->first.wall_us))
        best = {*row.times, row.strategy};
    }
    return best;
  };
  const auto given = fastest([](const std::string& name) { return name == original_strategy; });
  const auto captured = fastest([](const std::string& name) { return name == captured_strategy; });
  const bool has_wrong_row = std::ranges::count(rows, Status::wrong, &Row::status) > 0;
  if (!given) {
    if (!has_wrong_row) return {};
    return {
        "The replay does not give what the program computed. If the program sums in an order that "
        "changes, give that buffer an rtol or atol in the mix file. Otherwise its work depends on "
        "something that a recording lacks, such as a clock, the device's heap, or memory that the "
        "host wrote without waiting for the GPU. Rarely, a number is taken for a pointer, which "
        "recording again cures."};
  }
  // `optimize` makes graphs, and those have no work queue or partition.
  const bool auto_is_graph = auto_plan && (auto_plan->as_graph || auto_plan->steps.size() == 1) &&
                             auto_plan->partition_sms.empty() &&
                             std::ranges::none_of(auto_plan->steps, &Step::has_queue);
  const bool auto_is_exported = auto_plan && auto_plan->partition_sms.empty();
  std::vector<std::string> lines;
  const double given_us = given->first.wall_us;
  double to_beat_us = given_us;
  const auto offer = [&](const char* how, auto counts) {
    const auto best = fastest(counts);
    if (!best || best->first.wall_us * least_gain > to_beat_us) return;
    // Wall times are noisy, and two graphs that take the GPU as long may be the very same one.
    const auto& plain = original.is_graph() ? given : captured;
    if (plain && plain->second != best->second && is_tie(best->first.gpu_us, plain->first.gpu_us))
      return;
    to_beat_us = best->first.wall_us;
    lines.push_back(fmt::format("  {:.2f}x ({} us, as `{}`): {}", given_us / to_beat_us,
                                three_digits(to_beat_us), best->second, how));
  };
  offer("capture the stretch in a CUDA graph",
        [](const std::string& name) { return name == captured_strategy; });
  offer(!original.is_graph()
            ? "capture it and call fatkernel::optimize, with `tune` and with the `buffers` named"
            : "call fatkernel::optimize on the graph, with `tune` and with the `buffers` named",
        [&](const std::string& name) {
          return name == "graph" || (name == "auto" && auto_is_graph);
        });
  offer("launch the code that `fatkernel export` writes for this file",
        [&](const std::string& name) {
          return name != "partitioned" && name != captured_strategy &&
                 (name != "auto" || auto_is_exported);
        });
  lines.insert(
      lines.begin(),
      fmt::format("In the program's own order the stretch takes {} us of wall time, without "
                  "the host's other work. {}",
                  three_digits(given_us),
                  lines.empty() ? "No way that was timed gains 5% on that." : "To gain:"));
  if (has_wrong_row) {
    lines.emplace_back(
        "A plan that is wrong only in how its atomic sums round needs an rtol or atol for that "
        "buffer, in the mix file.");
  }
  std::ranges::move(describe_waits(original), std::back_inserter(lines));
  return lines;
}

}  // namespace fatkernel::record
