#include <algorithm>
#include <map>
#include <string_view>
#include <utility>

#include <fmt/format.h>

#include "harness/report/text.hpp"
#include "harness/support/text.hpp"
#include "tools/cli/inspection.hpp"

namespace fatkernel::cli {
namespace {

constexpr std::size_t max_lines = 200;
constexpr std::size_t max_names = 6;  // In one cell.

/// Empty if it would have only its heading.
std::string table(std::vector<Line> lines, std::size_t text_columns) {
  const std::size_t count = lines.size() - 1;
  if (count == 0) return "";
  if (count <= max_lines) return align(std::move(lines), text_columns);
  lines.resize(max_lines + 1);
  return fmt::format("{}and {} more; --json has them all\n", align(std::move(lines), text_columns),
                     count - max_lines);
}

std::string shape(Extent extent) {
  if (extent.z > 1) return fmt::format("{}x{}x{}", extent.x, extent.y, extent.z);
  return extent.y > 1 ? fmt::format("{}x{}", extent.x, extent.y) : std::to_string(extent.x);
}

/// The one that all of an entry's launches have.
std::string common_shape(const Mix& mix, const Entry& entry, Extent KernelLaunch::* extent) {
  std::string common;
  for (const TaskId task : entry.tasks) {
    const KernelLaunch* launch = mix.tasks[task].launch();
    if (launch == nullptr) continue;
    std::string own = shape(launch->*extent);
    if (!common.empty() && own != common) return "varies";
    common = std::move(own);
  }
  return common;
}

/// The entries that its tasks wait for, each with its count of edges if that is over one.
std::string waits_for(const MixFile& file, const Entry& entry, const Dependencies& dependencies,
                      const std::vector<std::size_t>& entry_of) {
  std::map<std::size_t, std::size_t> edges;
  for (const TaskId task : entry.tasks) {
    for (const TaskId earlier : dependencies[task]) ++edges[entry_of[earlier]];
  }
  std::vector<std::string> names;
  for (const auto& [index, count] : edges) {
    const std::string& name = file.entries[index].name;
    names.push_back(count == 1 ? name : fmt::format("{} ({} edges)", name, count));
  }
  return some_of(names, max_names);
}

std::string entries_table(const MixFile& file, const Inspection& inspection) {
  std::vector<std::size_t> entry_of(file.mix.tasks.size());
  for (std::size_t index = 0; index < file.entries.size(); ++index) {
    for (const TaskId task : file.entries[index].tasks) entry_of[task] = index;
  }
  std::vector<Line> lines = {{"entry", "runs", "line", "tasks", "grid", "block", "after"}};
  for (const Entry& entry : file.entries) {
    lines.push_back({entry.name,
                     entry.tasks.empty() ? "nothing" : file.mix.tasks[entry.tasks.front()].what(),
                     std::to_string(entry.line), std::to_string(entry.tasks.size()),
                     common_shape(file.mix, entry, &KernelLaunch::grid),
                     common_shape(file.mix, entry, &KernelLaunch::block),
                     waits_for(file, entry, inspection.dependencies, entry_of)});
  }
  return table(std::move(lines), 2);
}

std::string kinds_table(const Inspection& inspection) {
  std::vector<Line> lines = {
      {"kernel", "tasks", "threads", "registers", "shared_bytes", "blocks/SM", ""}};
  for (const InspectedKind& kind : inspection.kinds) {
    const auto both = [&](auto Footprint::* field) {
      return kind.fused ? fmt::format("{} -> {}", kind.alone.*field, (*kind.fused).*field)
                        : fmt::format("{}", kind.alone.*field);
    };
    const char* why_alone = kind.refusal.empty() ? "nothing to fuse it with" : "cannot be fused";
    lines.push_back({kind.kernel, std::to_string(kind.tasks), both(&Footprint::threads),
                     both(&Footprint::registers), both(&Footprint::shared_bytes),
                     both(&Footprint::occupancy), kind.fused ? "" : why_alone});
  }
  const char* legend =
      "Each pair is alone -> fused, in the fat launch that fits the fewest blocks on an SM.\n";
  return table(std::move(lines), 1) + (inspection.groups.empty() ? "" : legend);
}

std::string groups_table(const Inspection& inspection) {
  std::vector<Line> lines = {
      {"fat launches", "tasks", "threads", "registers", "shared_bytes", "blocks/SM", "kernels"}};
  for (const FatGroup& group : inspection.groups) {
    const Footprint& fused = group.footprint;
    lines.push_back({std::to_string(group.launches), std::to_string(group.tasks),
                     std::to_string(fused.threads), std::to_string(fused.registers),
                     std::to_string(fused.shared_bytes), std::to_string(fused.occupancy),
                     some_of({group.kernels.begin(), group.kernels.end()}, max_names)});
  }
  return table(std::move(lines), 0);
}

std::string limits_table(const Inspection& inspection) {
  std::vector<Line> lines = {{"kernel", "cannot", "because"}};
  std::set<Line> seen;
  for (const InspectedKind& kind : inspection.kinds) {
    const auto add = [&](const char* what, const std::string& why) {
      const Line line = {kind.kernel, what, why};
      if (!why.empty() && seen.insert(line).second) lines.push_back(line);
    };
    add("be fused", kind.refusal);
    if (!kind.refusal.empty()) continue;
    add("stay resident", kind.traits.no_loop);
    add("start early or wait inside a launch", kind.traits.no_early_start);
  }
  return table(std::move(lines), 2);
}

std::string summary(const MixFile& file, const Inspection& inspection) {
  std::size_t edges = 0;
  for (const std::vector<TaskId>& earlier : inspection.dependencies) edges += earlier.size();
  std::size_t unfused = 0;
  for (const InspectedKind& kind : inspection.kinds) unfused += kind.tasks;
  return fmt::format("{}: {} and {}; on {}, fat makes {} in place of {}\n", printable(file.name),
                     counted(file.mix.tasks.size(), "task"), counted(edges, "edge"),
                     inspection.device,
                     counted(inspection.launches, "kernel launch", "kernel launches"), unfused);
}

}  // namespace

std::string format_inspection(const MixFile& file, const Inspection& inspection) {
  std::vector<std::string> sections = {entries_table(file, inspection), kinds_table(inspection),
                                       groups_table(inspection), limits_table(inspection),
                                       summary(file, inspection)};
  std::erase(sections, "");
  return fmt::format("{}", fmt::join(sections, "\n"));
}

}  // namespace fatkernel::cli
