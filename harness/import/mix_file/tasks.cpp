// Goes through a task list's repeats, and makes a task of each.
#include <algorithm>
#include <array>
#include <iterator>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "harness/import/mix_file/line_error.hpp"
#include "harness/import/mix_file/passes.hpp"
#include "harness/support/text.hpp"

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

/// How many tasks there are. Throws, without building any, if they pass a limit.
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

using Sides = std::array<unsigned, 3>;

// CUDA's limits.
constexpr Sides max_grid = {2'147'483'647, 65'535, 65'535};
constexpr Sides max_block = {1024, 1024, 64};
constexpr std::size_t max_block_threads = 1024;

/// Makes one repeat's task.
struct TaskMaker {
  std::span<const Buffer> buffers;
  Indices indices;

  Task operator()(const KernelCall& call) const {
    KernelLaunch launch{
        {}, extent(call.grid, "a grid", max_grid), extent(call.block, "a block", max_block)};
    if (launch.block.volume() > max_block_threads) {
      fail(call.block[0].line(), "a block may have {} threads, but this has {}", max_block_threads,
           launch.block.volume());
    }
    if (call.shared) launch.dynamic_shared_bytes = call.shared->count("\"shared\"", indices);
    Task task{{}, std::move(launch)};
    for (const Argument& argument : call.arguments) {
      for (const Argument::Pointer& pointer : argument.pointers) {
        task.operands.push_back({reachable_range(pointer.slice, "a kernel"), Access::read_write});
      }
      for (const Argument::Value& value : argument.values) check(value);
    }
    return task;
  }

  Task operator()(const CopyCall& copy) const {
    const Range from = copy.from.range(buffers, indices);
    const Range to = copy.to.range(buffers, indices);
    const ElementType from_type = buffers[from.buffer].type;
    const ElementType to_type = buffers[to.buffer].type;
    if (from.size != to.size || from_type != to_type) {
      fail(copy.to.line, "a copy's ends must agree in size and type, but {} of {} go to {} of {}",
           counted(from.size, "element"), name_of(from_type), to.size, name_of(to_type));
    }
    if (from.buffer == to.buffer && from.offset < to.end() && to.offset < from.end()) {
      fail(copy.to.line, "a copy's source and destination overlap");
    }
    return {{}, Copy{}, {{from, Access::read}, {to, Access::write}}};
  }

  Task operator()(const FillCall& fill) const {
    const Range range = reachable_range(fill.target, "a fill");
    return {
        {}, Fill{fill.value.bits(buffers[range.buffer].type, indices)}, {{range, Access::write}}};
  }

  [[nodiscard]] Extent extent(const std::vector<Expression>& sides, std::string_view what,
                              const Sides& limits) const {
    Sides result = {1, 1, 1};
    for (std::size_t i = 0; i < sides.size(); ++i) {
      const std::int64_t side = sides[i].value(indices);
      if (side < 1 || std::cmp_greater(side, limits[i])) {
        fail(sides[i].line(), "{}'s {} must be 1 to {}, but is {}", what, "xyz"[i], limits[i],
             side);
      }
      result[i] = static_cast<unsigned>(side);
    }
    return {result[0], result[1], result[2]};
  }

  [[nodiscard]] Range reachable_range(const Slice& slice, std::string_view user) const {
    if (buffers[slice.buffer].space == Space::pageable) {
      fail(slice.line, "{} cannot use {}, which is pageable; map it, or copy it to the device",
           user, in_quotes(buffers[slice.buffer].name));
    }
    return slice.range(buffers, indices);
  }

  /// Finds the mistakes that show without the parameter's type.
  void check(const Argument::Value& value) const {
    if (value.type) {
      std::ignore = value.number.bits(*value.type, indices);
    } else {
      value.number.require_value(indices);
    }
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

void add_tasks(const TaskList& list, MixFile& file) {
  std::vector<Task>& tasks = file.mix.tasks;
  tasks.reserve(count_tasks(list, file.mix.buffers));
  for (const TaskEntry& entry : list.entries) file.entries.push_back({entry.name, entry.line});
  for_each_task(list, file.mix.buffers, [&](std::size_t index, Indices indices) {
    const TaskEntry& entry = list.entries[index];
    Task task = std::visit(TaskMaker{file.mix.buffers, indices}, entry.work);
    task.name = entry.name;
    for (const std::int64_t i : indices) fmt::format_to(std::back_inserter(task.name), "[{}]", i);
    file.entries[index].tasks.push_back(tasks.size());
    tasks.push_back(std::move(task));
  });
  for (std::size_t index = 0; index < list.entries.size(); ++index) {
    file.mix.series.push_back({file.entries[index].tasks, list.entries[index].after});
  }
}

}  // namespace fatkernel::load
