#include <algorithm>
#include <map>
#include <memory>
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
    return fmt::format("{} will write element {} of buffer {}, outside its range of {} from {}",
                       task.name, static_cast<std::int64_t>(range.offset) + stray,
                       in_quotes(mix.buffers[range.buffer].name), counted(range.size, "element"),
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
    if (scalar.is_fixed || finder.widest_load_of(scalar.offset) == 0) continue;
    scalar.is_fixed = !keeps_scalars_free;
    if (keeps_scalars_free)
      unknown.push_back({begin, begin + static_cast<std::int64_t>(size_of(scalar.type))});
  }
  return unknown;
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
      task.accesses = std::make_shared<TaskAccesses>(place_in_buffers(file.mix, task, footprint));
      if (stray.empty()) stray = describe_stray_write(file.mix, task);
    }
    if (!stray.empty()) warnings.push_back({entry.line, stray});
  }
  file.has_stray_writes = !warnings.empty();
  return warnings;
}

}  // namespace fatkernel::load
