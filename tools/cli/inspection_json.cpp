// It is written an item at a time, since a tree of a million tasks would take gigabytes.
#include <string_view>
#include <utility>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "harness/report/json_file.hpp"
#include "tools/cli/inspection.hpp"

namespace fatkernel::cli {
namespace {

using Json = nlohmann::ordered_json;

constexpr int check_format_version = 1;

/// An object whose lists have an item on each line.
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

Json json_of(const Footprint& footprint) {
  return {{"threads", footprint.threads},
          {"registers", footprint.registers},
          {"shared_bytes", footprint.shared_bytes},
          {"occupancy", footprint.occupancy}};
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
          {"fused", json_of(group.footprint)}};
}

std::string task_json(const Task& task, const InspectedKind& kind) {
  return fmt::format(
      R"({{"name":{},"kernel":{},"registers":{},"shared_bytes":{},"fusable":{},"reason":{}}})",
      dump_json(Json(task.name)), dump_json(Json(kind.kernel)), kind.alone.registers,
      kind.alone.shared_bytes, kind.refusal.empty(), dump_json(Json(kind.refusal)));
}

}  // namespace

std::string format_inspection_json(const MixFile& file, const Inspection& inspection) {
  const std::vector<Task>& tasks = file.mix.tasks;
  Writer writer;
  writer.member("format_version", check_format_version);
  writer.member("mix", file.name);
  writer.member("device", inspection.device);
  writer.list("tasks");
  for (TaskId id = 0; id < tasks.size(); ++id) {
    const Task& task = tasks[id];
    if (task.launch() != nullptr) {
      writer.item(task_json(task, inspection.kinds[inspection.kind_of[id]]));
    } else {
      InspectedKind other{};
      other.refusal = fmt::format("it is a {}, not a kernel", task.what());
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

}  // namespace fatkernel::cli
