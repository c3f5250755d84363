#include "harness/import/mix_file/mix_file.hpp"

#include <algorithm>
#include <iterator>
#include <set>
#include <system_error>
#include <utility>

#include "harness/import/mix_file/buffers.hpp"
#include "harness/import/mix_file/line_error.hpp"
#include "harness/import/mix_file/passes.hpp"
#include "harness/import/mix_file/scope.hpp"
#include "harness/import/mix_file/task_list.hpp"
#include "harness/import/mix_file/yaml_node.hpp"
#include "harness/model/series.hpp"
#include "harness/store/files.hpp"
#include "harness/support/vectors.hpp"
#include "harness/toolchain/nvcc/sources.hpp"

namespace fatkernel {
namespace load {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t max_file_mib = 16;

Node read_document(const fs::path& path) {
  std::error_code unreadable;  // Which read_file reports.
  if (fs::file_size(path, unreadable) > max_file_mib << 20 && !unreadable) {
    fail(1, "the file is over the limit of {} MiB; put long lists in data files", max_file_mib);
  }
  Node root = parse_yaml(read_file(path));
  if (!root) fail(1, "the file is empty; a mix file needs \"tasks\"");
  return root;
}

void check_version_and_keys(const Node& root) {
  if (const Node& version = root["version"]; version && version.scalar() != "1") {
    fail(version.line,
         "this program reads version 1 of the format, but the file is version {}; version 2 is "
         "only for what `fatkernel record` writes",
         in_quotes(version.text));
  }
  root.allow_only({"version", "sources", "nvcc_flags", "params", "buffers", "symbols", "tasks"},
                  "a mix file");
}

SourceRequest read_sources(const Node& root, const fs::path& folder, const LoadOptions& options) {
  SourceRequest request{.folder = folder,
                        .compute_capability = options.device.compute_capability,
                        .cache = options.cache,
                        .memo = options.memo};
  std::set<fs::path> seen;
  for (const Node& source : root["sources"].items()) {
    require_printable(source.scalar(), source.line);
    if (!seen.insert(fs::path(source.text).lexically_normal()).second) {
      fail(source.line, "{} is listed twice", in_quotes(source.text));
    }
    request.files.emplace_back(source.text);
  }
  request.nvcc_flags = to_vector(root["nvcc_flags"].items(), &Node::scalar);
  return request;
}

/// Asks for the list's kernels, and blames an error on the line of its file, flag or kernel.
Sources compile(SourceRequest request, const TaskList& list, const Node& root) {
  std::set<std::pair<std::string, std::optional<ModuleId>>> seen;
  std::vector<std::size_t> kernel_lines;
  for (const TaskEntry& entry : list.entries) {
    const KernelCall* const call = entry.call();
    if (call == nullptr || !seen.emplace(call->kernel, call->source).second) continue;
    request.wanted.push_back({call->kernel, call->source});
    kernel_lines.push_back(call->kernel_line);
  }
  try {
    return Sources(request);
  } catch (const SourceError& error) {
    using enum SourceError::Part;
    if (error.part == wanted) throw LineError(kernel_lines.at(error.index), error.what());
    const Node& blamed = root[error.part == file ? "sources" : "nvcc_flags"];
    throw LineError(blamed.items()[error.index].line, error.what());
  }
}

/// A range that may also be written is left out, since most such ranges are plain outputs.
void warn_of_poisoned_reads(const MixFile& file, std::vector<Warning>& warnings) {
  std::vector<std::size_t> line_of(file.mix.tasks.size());
  for (const Entry& entry : file.entries) {
    for (const TaskId id : entry.tasks) line_of[id] = entry.line;
  }
  std::vector<bool> settled(file.mix.buffers.size());  // Written, or warned of.
  for (TaskId id = 0; id < line_of.size(); ++id) {
    const Task& task = file.mix.tasks[id];
    for (const Operand& operand : task.operands) {
      const Buffer& buffer = file.mix.buffers[operand.range.buffer];
      if (operand.writes() || operand.range.size == 0 || settled[operand.range.buffer]) continue;
      if (buffer.init.kind != Init::Kind::poison) continue;
      settled[operand.range.buffer] = true;
      warnings.push_back(
          {line_of[id], fmt::format("{} reads buffer {}, which has no init and which no earlier "
                                    "task writes, so it holds 0xFF bytes",
                                    task.name, in_quotes(buffer.name))});
    }
    for (const Operand& operand : task.operands) {
      if (operand.writes()) settled[operand.range.buffer] = true;
    }
  }
}

std::string located(const fs::path& path, std::size_t line, std::string_view text) {
  return fmt::format("{}:{}: {}", path.string(), line, text);
}

MixFile read_mix_file(const Node& root, const fs::path& path, const LoadOptions& options) {
  const fs::path folder = path.parent_path();
  check_version_and_keys(root);
  MixFile file{path, path.stem().string()};
  SourceRequest request = read_sources(root, folder, options);
  const auto source_names = to_vector(root["sources"].items(), &Node::text);
  Scope scope = read_params(root["params"], options.settings);
  file.mix.buffers = read_buffers(root["buffers"], scope, folder, options.device);
  const std::vector<SymbolSetting> symbols = read_symbol_settings(root["symbols"], scope, folder);
  const Node& tasks = root.required("tasks", "a mix file");
  const TaskList list = read_task_list(tasks, scope, source_names);
  add_tasks(list, file);
  if (file.mix.tasks.empty()) fail(tasks.line, "there are no tasks, or all of them are empty");

  const Sources sources = compile(std::move(request), list, root);
  std::vector<Warning> warnings =
      complete_launches(list, symbols, sources, source_names, options.device, file);
  mark_fixed_scalars(list, scope, file);
  std::ranges::move(add_footprints(file, options.keeps_scalars_free), std::back_inserter(warnings));
  at_line(tasks.line, [&] { order_series(file.mix); });
  std::ranges::move(warn_of_two_values(list, scope, file), std::back_inserter(warnings));
  warn_of_poisoned_reads(file, warnings);
  std::ranges::stable_sort(warnings, {}, &Warning::line);
  for (const Warning& warning : warnings) {
    file.warnings.push_back(located(path, warning.line, warning.text));
  }
  return file;
}

}  // namespace
}  // namespace load

MixFile load_mix_file(const std::filesystem::path& path, const LoadOptions& options,
                      const RecordingReader& read_recording) {
  if (const auto kind = path.extension(); kind == ".cu" || kind == ".cuh" || kind == ".ptx") {
    throw InputError(path.string() + " is a source; `fatkernel init` writes a mix file for it");
  }
  if (std::error_code ignored; is_regular_file(path / "mix.yaml", ignored))
    throw InputError(
        fmt::format("{} is a folder; name {}", path.string(), (path / "mix.yaml").string()));
  try {
    const load::Node root = load::read_document(path);
    const bool is_recording = root["version"].text == "2" && root["recording"];
    return is_recording && read_recording ? read_recording(root)
                                          : load::read_mix_file(root, path, options);
  } catch (const load::LineError& error) {
    throw InputError(load::located(path, error.line, error.what()));
  }
}

}  // namespace fatkernel
