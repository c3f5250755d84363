#include "tools/cli/inspection.hpp"

#include <algorithm>
#include <map>
#include <string_view>
#include <tuple>
#include <utility>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "harness/plan/grouping.hpp"
#include "harness/plan/lower.hpp"
#include "harness/report/json_file.hpp"
#include "harness/report/text.hpp"
#include "harness/support/text.hpp"
#include "tools/cli/loaded_mix.hpp"
#include "tools/cli/verbs.hpp"

namespace fatkernel::cli {
namespace {

InspectedKind inspect_kind(const TaskAnalysis& analysis, KindId id, const OwnKernel& own) {
  const Kind& kind = analysis.kinds()[id];
  const std::size_t dynamic_bytes = kind.alone.shared_bytes - kind.traits.static_shared_bytes;
  BlockResources alone{own.resources.registers, kind.alone.threads,
                       own.resources.static_shared_bytes + dynamic_bytes};
  alone.occupancy =
      occupancy(analysis.problem.device, alone.registers, alone.threads, alone.shared_bytes);
  return {kind.kernel, kind.traits, alone,
          own.refusal.empty() ? refusal(analysis, {id}, Form::grid) : own.refusal};
}

void add_fat_launches(const TaskAnalysis& analysis, Inspection& inspection) {
  std::map<std::tuple<std::set<std::string>, std::size_t, std::size_t>, std::size_t> places;
  const std::vector<Plan> plans = plan_fat(analysis.problem);
  for (const Step& step : plans.front().steps) {
    if (!step.is_rewritable(analysis.problem.mix)) continue;
    ++inspection.launches;
    if (!step.fused()) continue;
    const BlockResources resources = analysis.resources(step);
    std::set<std::string> kernels;
    for (const TaskId task : step.tasks) {
      InspectedKind& kind = inspection.kinds[analysis[task].kind];
      kernels.insert(kind.kernel);
      if (!kind.fused || resources.occupancy < kind.fused->occupancy) kind.fused = resources;
    }
    const auto [place, is_new] =
        places.try_emplace({kernels, resources.threads, resources.shared_bytes}, places.size());
    if (is_new) inspection.groups.push_back({std::move(kernels), resources, step});
    FatGroup& group = inspection.groups[place->second];
    ++group.launches;
    group.tasks += step.tasks.size();
  }
}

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
    const auto both = [&](auto BlockResources::* field) {
      return kind.fused ? fmt::format("{} -> {}", kind.alone.*field, (*kind.fused).*field)
                        : fmt::format("{}", kind.alone.*field);
    };
    const char* why_alone = kind.refusal.empty() ? "nothing to fuse it with" : "cannot be fused";
    lines.push_back({kind.kernel, std::to_string(kind.tasks), both(&BlockResources::threads),
                     both(&BlockResources::registers), both(&BlockResources::shared_bytes),
                     both(&BlockResources::occupancy), kind.fused ? "" : why_alone});
  }
  const char* legend =
      "Each pair is alone -> fused, in the fat launch that fits the fewest blocks on an SM.\n";
  return table(std::move(lines), 1) + (inspection.groups.empty() ? "" : legend);
}

std::string groups_table(const Inspection& inspection) {
  std::vector<Line> lines = {
      {"fat launches", "tasks", "threads", "registers", "shared_bytes", "blocks/SM", "kernels"}};
  for (const FatGroup& group : inspection.groups) {
    const BlockResources& fused = group.resources;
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
    add("be persistent", kind.traits.no_loop);
    add("use programmatic dependent launch or a work queue", kind.traits.no_early_start);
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

using Json = nlohmann::ordered_json;

constexpr int check_format_version = 1;

/// An object whose lists have an item on each line. It is written an item at a time, since a tree
/// of a million tasks would take gigabytes.
class Writer {
 public:
  void member(std::string_view key, const Json& value) {
    start(key);
    text_ += dump_json(value);
  }
  void list(std::string_view key) {
    start(key);
    text_ += '[';
    in_list_ = true;
  }
  void item(std::string_view json) {
    text_ += text_.back() == '[' ? "\n    " : ",\n    ";
    text_ += json;
  }
  std::string finish() && {
    end_list();
    return std::move(text_ += "\n}\n");
  }

 private:
  void start(std::string_view key) {
    end_list();
    text_ += fmt::format("{}\n  \"{}\": ", text_.empty() ? '{' : ',', key);
  }
  void end_list() {
    if (std::exchange(in_list_, false)) text_ += text_.back() == '[' ? "]" : "\n  ]";
  }

  std::string text_;
  bool in_list_ = false;
};

Json json_of(const BlockResources& resources) {
  return {{"threads", resources.threads},
          {"registers", resources.registers},
          {"shared_bytes", resources.shared_bytes},
          {"occupancy", resources.occupancy}};
}

Json json_of(const InspectedKind& kind) {
  return {{"kernel", kind.kernel},
          {"tasks", kind.tasks},
          {"alone", json_of(kind.alone)},
          {"fused", kind.fused ? json_of(*kind.fused) : Json()},
          {"reason", kind.refusal},
          {"no_loop", kind.traits.no_loop},
          {"no_early_start", kind.traits.no_early_start}};
}

Json json_of(const FatGroup& group) {
  return {{"kernels", group.kernels},
          {"launches", group.launches},
          {"tasks", group.tasks},
          {"fused", json_of(group.resources)}};
}

std::string task_json(const Task& task, const InspectedKind& kind) {
  return fmt::format(
      R"({{"name":{},"kernel":{},"registers":{},"shared_bytes":{},"fusable":{},"reason":{}}})",
      dump_json(Json(task.name)), dump_json(Json(kind.kernel)), kind.alone.registers,
      kind.alone.shared_bytes, kind.refusal.empty(), dump_json(Json(kind.refusal)));
}

}  // namespace

Inspection inspect(const Mix& mix, const DeviceSpec& device, const FusionCosts& costs,
                   const std::function<OwnKernel(const std::string& kernel)>& own_kernel) {
  Inspection inspection{device.name, find_dependencies(mix)};
  const Problem problem{mix, inspection.dependencies, device, costs};
  const TaskAnalysis analysis(problem);
  for (KindId id = 0; id < analysis.kinds().size(); ++id) {
    inspection.kinds.push_back(inspect_kind(analysis, id, own_kernel(analysis.kinds()[id].kernel)));
  }
  for (TaskId task = 0; task < analysis.size(); ++task) {
    inspection.kind_of.push_back(analysis[task].kind);
    if (analysis[task].is_kernel()) ++inspection.kinds[analysis[task].kind].tasks;
  }
  add_fat_launches(analysis, inspection);
  return inspection;
}

std::string format_inspection(const MixFile& file, const Inspection& inspection) {
  std::vector<std::string> sections = {entries_table(file, inspection), kinds_table(inspection),
                                       groups_table(inspection), limits_table(inspection),
                                       summary(file, inspection)};
  std::erase(sections, "");
  return fmt::format("{}", fmt::join(sections, "\n"));
}

std::string format_inspection_json(const MixFile& file, const Inspection& inspection) {
  const std::vector<Task>& tasks = file.mix.tasks;
  Writer writer;
  writer.member("format_version", check_format_version);
  writer.member("mix", file.name);
  writer.member("device", inspection.device);
  writer.list("tasks");
  for (TaskId id = 0; id < tasks.size(); ++id) {
    const Task& task = tasks[id];
    if (task.rewritable() != nullptr) {
      writer.item(task_json(task, inspection.kinds[inspection.kind_of[id]]));
    } else {
      InspectedKind other{};
      other.refusal = fmt::format("it is a {}, not a kernel", task.what());
      if (const KernelLaunch* launch = task.launch())
        std::tie(other.kernel, other.refusal) = std::tie(launch->kernel, launch->why_as_given);
      writer.item(task_json(task, other));
    }
  }
  writer.list("edges");
  for (TaskId id = 0; id < tasks.size(); ++id) {
    for (const TaskId earlier : inspection.dependencies[id]) {
      writer.item(fmt::format("[{},{}]", earlier, id));
    }
  }
  writer.member("launches", inspection.launches);
  writer.list("kernels");
  for (const InspectedKind& kind : inspection.kinds) writer.item(dump_json(json_of(kind)));
  writer.list("groups");
  for (const FatGroup& group : inspection.groups) writer.item(dump_json(json_of(group)));
  writer.member("warnings", file.warnings);
  return std::move(writer).finish();
}

ExitCode execute(const CheckCommand& command) {
  const Params params = parse_settings(command.mix.settings);
  const LoadedMix loaded(command.mix.file, params, planning_device(command.device));
  const PtxProgram& program = loaded.program;
  const Inspection inspection =
      inspect(loaded.file.mix, loaded.device, program, [&](const std::string& kernel) {
        return OwnKernel{program.resources(kernel), program.refusal(kernel)};
      });
  for (const FatGroup& group : inspection.groups) {
    (void)lower(loaded.file.mix, {"", {group.first}}, program);  // It must assemble.
  }
  fmt::print("{}", command.json ? format_inspection_json(loaded.file, inspection)
                                : format_inspection(loaded.file, inspection));
  if (loaded.original && !command.json) {
    const record::Original& original = *loaded.original;
    std::string text = fmt::format("\nA recording of {}.\n", original.description);
    for (const auto& lines : {original.limits, describe_waits(original)}) {
      for (const std::string& line : lines) text += line + '\n';
    }
    fmt::print("{}", printable_lines(text));
  }
  return ExitCode::success;
}

}  // namespace fatkernel::cli
