#include "harness/import/cuda_graph/pointer_leeway.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

namespace fatkernel {
namespace {

/// Each pointer that moves is compared once with every use, so there may not be too many of those.
constexpr std::size_t most_homes = 16384;
constexpr std::size_t no_pointer = SIZE_MAX;

}  // namespace

PointerLeeway::PointerLeeway(const GraphMix& graph, MayMeet may_meet)
    : graph_(graph), may_meet_(std::move(may_meet)), ranges_(graph.mix.tasks.size()) {
  for (TaskId task = 0; task < graph.effects.size(); ++task) {
    const TaskAccesses* const accesses = graph.mix.tasks[task].accesses.get();
    if (accesses == nullptr || !accesses->wide_reads.empty() || !accesses->wide_writes.empty()) {
      for (const Effects::Use& use : graph.effects[task].uses)
        homes_.push_back({task, no_pointer, use.range, use.writes});
      if (!graph.effects[task].why_ordered.empty())
        homes_.push_back({task, no_pointer, {0, UINTPTR_MAX}, true});
      continue;
    }
    for (const Footprint::Use& use : accesses->footprint->uses) {
      const std::uintptr_t pointer = accesses->pointers[use.pointer];
      const AddressRange hull = use.hull().from(pointer);
      const auto area = graph.finder->memory.area_at(pointer);
      const bool has_home = area && area->is_private && area->range.holds(hull);
      homes_.push_back(
          {task, has_home ? use.pointer : no_pointer, has_home ? area->range : hull, use.writes});
    }
  }
}

std::vector<AddressRange> PointerLeeway::find_ranges(TaskId task) const {
  const TaskAccesses& accesses = *graph_.mix.tasks[task].accesses;
  std::vector<AddressRange> ranges(accesses.pointers.size());
  const auto own = std::ranges::equal_range(homes_, task, {}, &Home::task);
  if (homes_.size() > most_homes || std::ranges::count(own, no_pointer, &Home::pointer) > 0)
    return ranges;
  std::ranges::fill(ranges, AddressRange{lowest_address, UINTPTR_MAX});  // None may become null.
  auto home = own.begin();
  for (const Footprint::Use& use : accesses.footprint->uses) {
    const auto is_in_the_way = [&](const Home& other) {
      if (!other.range.overlaps(home->range) || (!other.writes && !home->writes)) return false;
      return other.task == task ? other.pointer != home->pointer : may_meet_(task, other.task);
    };
    AddressRange& range = ranges[use.pointer];
    range.begin = std::max<std::uintptr_t>(range.begin, home->range.begin - use.hull().begin);
    range.end = std::min<std::uintptr_t>(range.end, home->range.end - use.hull().end + 1);
    if (std::ranges::any_of(homes_, is_in_the_way)) range.end = 0;
    ++home;
  }
  return ranges;
}

bool PointerLeeway::allows(TaskId task, std::span<const std::byte> arguments) {
  const Task& own = graph_.mix.tasks[task];
  if (!own.accesses) return false;
  if (ranges_[task].empty()) ranges_[task] = find_ranges(task);
  const KernelLaunch& launch = *own.launch();
  std::vector<std::byte> unmoved(arguments.begin(), arguments.end());
  for (std::size_t pointer = 0; pointer < ranges_[task].size(); ++pointer) {
    const std::size_t at = own.accesses->pointer_offsets[pointer];
    if (at >= arguments.size()) break;  // The addresses of variables follow, and stay.
    std::uintptr_t value = 0;
    std::memcpy(&value, &arguments[at], sizeof value);
    const AddressRange range = ranges_[task][pointer];
    if (range.begin <= value && value < range.end)
      std::memcpy(&unmoved[at], &launch.arguments[at], sizeof value);
  }
  return !graph_.finder->may_change_footprint(launch, unmoved);
}

}  // namespace fatkernel
