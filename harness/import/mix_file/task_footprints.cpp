#include <algorithm>
#include <iterator>
#include <map>
#include <memory>
#include <ranges>
#include <string>
#include <utility>

#include <fmt/core.h>

#include "harness/import/mix_file/passes.hpp"
#include "harness/ptx/footprint/footprints.hpp"
#include "harness/support/text.hpp"

namespace fatkernel::load {
namespace {

/// Empty unless the task is sure to write outside a range that it is given.
std::string describe_stray_write(const Mix& mix, const Task& task) {
  for (const Footprint::Use& use : task.accesses->footprint->uses) {
    const Range& range = task.operands[use.pointer].range;
    const auto width = static_cast<std::int64_t>(mix.element_bytes(range));
    if (!use.writes || !use.sure ||
        (use.sure->begin >= 0 && std::cmp_less_equal(use.sure->end, mix.bytes(range))))
      continue;
    const std::int64_t stray =
        use.sure->begin < 0 ? (use.sure->begin - width + 1) / width : (use.sure->end - 1) / width;
    const char* const unit = width == 1 ? "byte" : "element";
    return fmt::format("{} will write {} {} of buffer {}, outside its range of {} from {}",
                       task.name, unit, static_cast<std::int64_t>(range.offset) + stray,
                       in_quotes(mix.buffers[range.buffer].name), counted(range.size, unit),
                       range.offset);
  }
  return "";
}

/// The bytes of the entry's arguments that must count as unknown. The other scalars that its
/// addresses depend on become fixed.
ByteSpans settle_scalars(Entry& entry, const ptx::FootprintFinder& finder,
                         bool keeps_scalars_free) {
  ByteSpans unknown;
  for (Scalar& scalar : entry.scalars) {
    const auto begin = static_cast<std::int64_t>(scalar.offset);
    // A compiler may load only a part of it.
    const auto is_loaded = [&](std::size_t byte) { return finder.widest_load_of(byte) > 0; };
    const auto bytes = std::views::iota(scalar.offset, scalar.offset + size_of(scalar.type));
    if (scalar.is_fixed || std::ranges::none_of(bytes, is_loaded)) continue;
    scalar.is_fixed = !keeps_scalars_free;
    if (keeps_scalars_free)
      unknown.push_back({begin, begin + static_cast<std::int64_t>(size_of(scalar.type))});
  }
  return unknown;
}

/// Tasks that each write a slice of a range are a chain by their ranges. By their footprints they
/// are independent, so each reader of it all has an edge from every one. The ranges count too if
/// that makes too many.
void keep_edges_few(Mix& mix) {
  if (find_dependencies_within(mix, 4'000'000 + (32 * mix.tasks.size())).size() == mix.tasks.size())
    return;
  for (Task& task : mix.tasks) {
    if (!task.accesses) continue;
    TaskAccesses accesses = *task.accesses;
    std::ranges::copy(touches_of_operands(mix, task), std::back_inserter(accesses.touches));
    task.accesses = std::make_shared<TaskAccesses>(std::move(accesses));
  }
}

}  // namespace

std::vector<Warning> add_footprints(MixFile& file, bool keeps_scalars_free) {
  // About 20 ms for a launch, and for the file 0.5 s and 20 us a task.
  ptx::FootprintBudget budget{20'000'000, 500'000'000 + (20'000 * file.mix.tasks.size())};
  std::map<std::string, ptx::FootprintFinder> finders;
  for (const auto& [name, place] : file.kernels.places) {
    const ptx::Module& module = *file.kernels.modules[place.module];
    finders.try_emplace(name, ptx::examine(module, *module.function(place.entry)));
  }
  std::vector<Warning> warnings;
  for (Entry& entry : file.entries) {
    const KernelLaunch* first =
        entry.tasks.empty() ? nullptr : file.mix.tasks[entry.tasks.front()].launch();
    if (first == nullptr) continue;
    ptx::FootprintFinder& finder = finders.at(first->kernel);
    const ByteSpans unknown = settle_scalars(entry, finder, keeps_scalars_free);
    std::string stray;
    for (const TaskId id : entry.tasks) {
      Task& task = file.mix.tasks[id];
      const KernelLaunch& launch = *task.launch();
      const auto footprint = finder.of(launch, launch.pointer_offsets, budget, unknown);
      task.may_touch_anything =
          task.may_touch_anything && (footprint->reads_elsewhere || footprint->writes_elsewhere);
      TaskAccesses accesses = place_in_buffers(file.mix, task, footprint);
      accesses.keeps_alignment = !keeps_scalars_free;
      task.accesses = std::make_shared<TaskAccesses>(std::move(accesses));
      if (stray.empty()) stray = describe_stray_write(file.mix, task);
    }
    if (!stray.empty()) warnings.push_back({entry.line, stray});
  }
  keep_edges_few(file.mix);
  return warnings;
}

}  // namespace fatkernel::load
