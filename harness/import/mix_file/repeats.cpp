#include "harness/import/mix_file/repeats.hpp"

#include <algorithm>
#include <string>
#include <vector>

#include "harness/import/mix_file/line_error.hpp"

namespace fatkernel::load {
namespace {

constexpr std::size_t max_tasks = 1'000'000;
constexpr std::size_t max_steps = 20'000'000;  // Turns of repeats, and visits to entries.
constexpr std::size_t max_description_gib = 2;

bool is_empty(const TaskEntry& entry, std::span<const Buffer> buffers, Indices indices) {
  const auto has_nothing = [&](const Slice& slice) {
    return slice.range(buffers, indices).size == 0;
  };
  if (const auto* const copy = std::get_if<CopyCall>(&entry.work)) {
    return has_nothing(copy->from) && has_nothing(copy->to);
  }
  if (const auto* const fill = std::get_if<FillCall>(&entry.work)) return has_nothing(fill->target);
  const auto is_zero = [&](const Expression& side) { return side.count("a grid", indices) == 0; };
  return std::ranges::count_if(entry.call()->grid, is_zero) > 0;  // Every side is checked.
}

/// About how much memory one of its tasks takes.
std::size_t description_bytes(const TaskEntry& entry) {
  std::size_t bytes = sizeof(Task) + entry.name.size();
  if (const KernelCall* const call = entry.call()) {
    bytes += call->kernel.size() + (call->reads.size() * sizeof(Operand));
    for (const Argument& argument : call->arguments) {
      bytes += std::max(argument.bytes, sizeof(double));
      bytes += argument.pointers.size() * sizeof(Operand);
    }
  }
  return bytes;
}

struct Walk {
  const TaskList& list;
  std::span<const Buffer> buffers;
  const std::function<void(std::size_t, Indices)>& visit;
  std::vector<const Loop*> loops{};
  std::vector<std::int64_t> indices{};
  std::size_t steps = 0;

  /// Runs `item` inside its loops from `depth` on.
  void run(const Outline& item, std::size_t depth) {
    if (depth < item.loops.size()) {
      repeat(item, depth);
    } else if (item.entry) {
      if (!is_empty(list.entries[*item.entry], buffers, indices)) visit(*item.entry, indices);
    } else {
      take_steps(item.members.size(), item.line);
      for (const Outline& member : item.members) run(member, 0);
    }
  }

  void repeat(const Outline& item, std::size_t depth) {
    const Loop& loop = item.loops[depth];
    const std::size_t count = loop.count.count("a repeat count", indices);
    take_steps(count, loop.count.line());
    loops.push_back(&loop);
    indices.push_back(0);
    for (std::size_t turn = 0; turn < count; ++turn) {
      indices.back() = static_cast<std::int64_t>(turn);
      run(item, depth + 1);
    }
    indices.pop_back();
    loops.pop_back();
  }

  void take_steps(std::size_t count, std::size_t line) {
    steps += count;
    if (steps <= max_steps) return;
    fail(line, "too many repeats: the limit is {} tasks, and {} with the empty ones", max_tasks,
         max_steps);
  }

  /// " (with i = 2, j = 0)"
  [[nodiscard]] std::string position() const {
    std::string text;
    for (std::size_t i = 0; i < loops.size(); ++i) {
      text += fmt::format("{}{} = {}", i == 0 ? " (with " : ", ", loops[i]->variable, indices[i]);
    }
    return text.empty() ? text : text + ")";
  }
};

}  // namespace

void for_each_task(const TaskList& list, std::span<const Buffer> buffers,
                   const std::function<void(std::size_t, Indices)>& visit) {
  Walk walk{list, buffers, visit};
  try {
    walk.run(list.outline, 0);
  } catch (const LineError& error) {
    fail(error.line, "{}{}", error.what(), walk.position());
  }
}

std::size_t count_tasks(const TaskList& list, std::span<const Buffer> buffers) {
  std::size_t tasks = 0;
  std::size_t edges = 0;
  std::size_t bytes = 0;
  for_each_task(list, buffers, [&](std::size_t index, Indices /*indices*/) {
    const TaskEntry& entry = list.entries[index];
    if (++tasks > max_tasks) fail(entry.line, "too many tasks: the limit is {}", max_tasks);
    edges += entry.after.size();  // An entry with no tasks counts too: it takes time to pass.
    if (edges > max_stated_edges) {
      fail(entry.line, "\"after\" makes more than {} edges", max_stated_edges);
    }
    bytes += description_bytes(entry);
    if (bytes > max_description_gib << 30) {
      fail(entry.line, "the tasks' names and arguments take more than {} GiB", max_description_gib);
    }
  });
  return tasks;
}

}  // namespace fatkernel::load
