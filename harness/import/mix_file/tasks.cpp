#include <array>
#include <iterator>
#include <tuple>
#include <utility>

#include "harness/import/mix_file/line_error.hpp"
#include "harness/import/mix_file/passes.hpp"
#include "harness/import/mix_file/repeats.hpp"
#include "harness/support/text.hpp"

namespace fatkernel::load {
namespace {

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
