#include "harness/report/export/export.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <set>
#include <string_view>

#include <fmt/core.h>

#include "harness/model/errors.hpp"
#include "harness/report/export/interface.hpp"
#include "harness/report/export/text.hpp"
#include "harness/support/text.hpp"
#include "harness/support/vectors.hpp"
#include "harness/toolchain/cpp_name.hpp"

namespace fatkernel {
namespace exporting {
namespace {

constexpr std::string_view header_template =
#include "harness/report/export/templates/plan.hpp.in.inc"
    ;
constexpr std::string_view source_template =
#include "harness/report/export/templates/plan.cu.in.inc"
    ;
constexpr std::string_view runtime_files[] = {
#include "include/fatkernel/detail/outside_capture.hpp.inc"
    ,
#include "harness/model/executable.hpp.inc"
    ,
#include "harness/runtime/runtime.hpp.inc"
    ,
#include "harness/runtime/runtime.cpp.inc"
};

/// The library's own runtime. It stands in the export's namespace, so it must include nothing.
std::string runtime_source() {
  std::string text;
  for (const std::string_view file : runtime_files) {
    text.append(file.substr(file.find("namespace fatkernel"))) += '\n';
  }
  return text;
}

/// Past this, nvcc takes minutes and gigabytes over the tables.
constexpr std::size_t most_tasks = 100'000;

/// The self-test has a row for each, and a Plan does not tell where its variables lie.
void require_exportable_pointers(const MixFile& file) {
  std::size_t count = 0;
  for (const Buffer& buffer : file.mix.buffers) {
    count += buffer.init.pointers.size();
    for (const StoredPointer& pointer : buffer.init.pointers) {
      const auto symbol = std::ranges::find(file.symbols, pointer.target.buffer, &Symbol::buffer);
      if (symbol == file.symbols.end()) continue;
      throw InputError(
          fmt::format("{} holds the address of the variable {}, which an export cannot give",
                      buffer.name, symbol->contents.name));
    }
  }
  if (count > most_tasks) {
    throw InputError(fmt::format(
        "an export holds at most {} pointers in memory, and this mix has {}", most_tasks, count));
  }
}

void require_exportable(const Mix& mix, const Plan& plan) {
  if (!plan.partition_sms.empty()) {
    throw InputError(
        "a plan with SM partitions cannot be exported, because they need the CUDA driver's own "
        "interface; choose another strategy");
  }
  if (mix.tasks.size() > most_tasks) {
    throw InputError(fmt::format("an export holds at most {} tasks, and this mix has {}",
                                 most_tasks, mix.tasks.size()));
  }
  if (const auto call = std::ranges::find_if(mix.tasks, &Task::is<LibraryCall>);
      call != mix.tasks.end()) {
    throw InputError(fmt::format("task {}: a library call cannot be exported", call->name));
  }
}

/// The header is included beside these.
std::set<std::string> global_names_in(const PtxKernels& kernels) {
  std::set<std::string> names;
  const auto add = [&](const std::string& symbol) {
    const CppName name = demangle(symbol);
    if (name.path.size() == 1) names.insert(name.path.front());
  };
  for (const auto& module : kernels.modules) {
    for (const ptx::Function& function : module->functions) add(function.name);
    for (const ptx::Variable& variable : module->variables) add(variable.name);
  }
  return names;
}

/// Says what the file calls something, if that is not its identifier.
std::string also_called(const std::string& name, const std::string& identifier) {
  return name == identifier ? "" : fmt::format("\"{}\": ", inert(name));
}

/// Empty unless it starts with pointers in it.
std::string describe_pointers(const Buffer& buffer, const Interface& interface) {
  std::vector<std::string> targets = to_vector(
      buffer.init.pointers,
      [&](const StoredPointer& pointer) { return interface.buffers[pointer.target.buffer]; });
  sort_unique(targets);
  return targets.empty()
             ? ""
             : fmt::format(" You must give it your own pointers into {}.", some_of(targets, 4));
}

std::string declare_buffers(const Mix& mix, const Interface& interface) {
  constexpr const char* spaces[] = {"device", "pinned host", "mapped host", "host"};
  const std::vector<bool> written = written_buffers(mix);
  const std::vector<bool> used = used_buffers(mix);
  std::string text;
  for (BufferId id = 0; id < mix.buffers.size(); ++id) {
    if (interface.symbol_of.contains(id)) continue;
    const Buffer& buffer = mix.buffers[id];
    const char* use = written[id] ? "written" : "only read";
    text += fmt::format("  {}{}* {} = nullptr;  ///< {}{} in {} memory, {}.{}\n",
                        written[id] ? "" : "const ", cpp_type(buffer.type), interface.buffers[id],
                        also_called(buffer.name, interface.buffers[id]),
                        counted(buffer.size, "element"), spaces[static_cast<int>(buffer.space)],
                        used[id] ? use : "unused", describe_pointers(buffer, interface));
  }
  return text;
}

std::string declare_scalar(const Mix& mix, const ScalarField& field) {
  const ElementType type = field.scalar.type;
  std::vector<std::string> values;
  for (const TaskId task : field.entry.tasks) {
    std::uint64_t bits = 0;
    std::memcpy(&bits, &mix.tasks[task].launch()->arguments.at(field.scalar.offset), size_of(type));
    values.push_back(number_literal(type, bits));
  }
  const char* const remark = field.scalar.is_fixed ? "  ///< Fixed." : "";
  if (values.size() == 1) {
    return fmt::format("  {} {} = {};{}\n", cpp_type(type), field.name, values.front(), remark);
  }
  return fmt::format("  std::array<{}, {}> {} = {{\n{}  }};{}\n", cpp_type(type), values.size(),
                     field.name, list_lines(values, "      "), remark);
}

std::string describe(const Mix& mix, const Entry& entry) {
  const std::string repeats =
      entry.tasks.size() == 1 ? "" : fmt::format(", for each of its {} tasks", entry.tasks.size());
  return fmt::format("\"{}\" (line {}): the arguments of {} by their place from 0{}.", entry.name,
                     entry.line, mix.tasks[entry.tasks.front()].what(), repeats);
}

std::string setter(const Symbol& symbol, const std::string& name) {
  return fmt::format("set_{}(const {}* values, cudaStream_t stream)", name,
                     cpp_type(symbol.contents.type));
}

std::string getter(const Symbol& symbol, const std::string& name) {
  return fmt::format("get_{}({}* values, cudaStream_t stream) const", name,
                     cpp_type(symbol.contents.type));
}

/// The `#include` lines for the 16-bit floats that the interface names.
std::string include_types(const MixFile& file, const Interface& interface) {
  std::set<ElementType> types;
  for (const Buffer& buffer : file.mix.buffers) types.insert(buffer.type);
  for (const Symbol& symbol : file.symbols) types.insert(symbol.contents.type);
  for (const ScalarField& field : interface.scalars) types.insert(field.scalar.type);
  return fmt::format("{}{}", types.contains(ElementType::bf16) ? "#include <cuda_bf16.h>\n" : "",
                     types.contains(ElementType::f16) ? "#include <cuda_fp16.h>\n" : "");
}

std::string declare_fields(const MixFile& file, const Interface& interface) {
  std::string text = declare_buffers(file.mix, interface);
  const Entry* last = nullptr;
  for (const ScalarField& field : interface.scalars) {
    if (&field.entry != last) {
      text += fmt::format("\n{}\n", comment("  //", describe(file.mix, field.entry)));
    }
    last = &field.entry;
    text += declare_scalar(file.mix, field);
  }
  return text;
}

std::string declare_accessors(const MixFile& file, const Interface& interface) {
  if (file.symbols.empty()) return "";
  std::string text =
      "\n  // Each of these queues a copy of a whole variable, as cudaMemcpyAsync would. The "
      "values may be\n  // in host or device memory.\n";
  for (std::size_t i = 0; i < file.symbols.size(); ++i) {
    const Symbol& symbol = file.symbols[i];
    const std::string& name = interface.symbols[i];
    text +=
        fmt::format("\n  /// {}{}, at first as the {} gives them.{}\n  void {};\n",
                    also_called(symbol.contents.name, name),
                    counted(symbol.contents.size, "element"), symbol.is_set ? "mix file" : "source",
                    describe_pointers(symbol.contents, interface), setter(symbol, name));
    if (has_getter(symbol)) text += fmt::format("  void {};\n", getter(symbol, name));
  }
  return text;
}

std::string define_accessors(const MixFile& file, const Interface& interface) {
  std::string text;
  for (std::size_t i = 0; i < file.symbols.size(); ++i) {
    const Symbol& symbol = file.symbols[i];
    const auto define = [&](const std::string& signature, const char* work) {
      text += fmt::format(
          "\nvoid Plan::{} {{\n  const auto variable = state_->variables[{}];\n  {};\n}}\n",
          signature, i, work);
    };
    define(setter(symbol, interface.symbols[i]), "state_->modules.set(variable, values, stream)");
    if (!has_getter(symbol)) continue;
    define(getter(symbol, interface.symbols[i]),
           "detail::queue_copy(variable.address, values, variable.bytes, stream)");
  }
  return text;
}

std::string describe_plan(const ExportRequest& request) {
  return fmt::format("the `{}` plan ({}) for {}", request.strategy, request.plan.summary,
                     request.file.path.filename().string());
}

std::string header(const ExportRequest& request, const Interface& interface) {
  const std::string origin =
      fmt::format("This is {}. {}", describe_plan(request), request.provenance);
  const std::string tuning = fmt::format(
      "The plan was made for this GPU: {}, compute capability {}.{}. On another of a later "
      "capability the driver compiles the embedded PTX, and the plan may not be the fastest.",
      request.device.name, request.device.compute_capability / 10,
      request.device.compute_capability % 10);
  return fill_in(header_template, {{"name", interface.name},
                                   {"origin", comment("//", origin)},
                                   {"tuning", comment("//", tuning)},
                                   {"includes", include_types(request.file, interface)},
                                   {"fields", declare_fields(request.file, interface)},
                                   {"accessors", declare_accessors(request.file, interface)}});
}

std::string source(const ExportRequest& request, const Interface& interface) {
  return fill_in(source_template, {{"name", interface.name},
                                   {"runtime", runtime_source()},
                                   {"tables", define_tables(request, interface)},
                                   {"accessors", define_accessors(request.file, interface)}});
}

std::string summary(const ExportRequest& request, const Interface& interface) {
  const bool is_recorded = std::ranges::any_of(request.file.mix.tasks, &Task::is_recorded_launch);
  return fmt::format(
      "{0}.hpp declares {0}::Plan. To check and time it, in that folder:\n"
      "  nvcc {0}.cu {0}_test.cu -o {0}_test && ./{0}_test\n"
      "Yours to choose at run time: pointers, {2}symbols and the stream.\n"
      "Fixed: grids, blocks, shared sizes, buffer sizes, offsets and the values of fills, and so\n"
      "{3}. The plan was made for this GPU: {1}.\n",
      interface.name, request.device.name, is_recorded ? "" : "scalars, ",
      is_recorded ? "every scalar, as it was recorded"
                  : "the scalars that the header marks as fixed");
}

}  // namespace

Interface interface_of(const MixFile& file, const std::string& name) {
  Interface interface{namespace_name(name, global_names_in(file.kernels)), {}, {}, {}, {}};
  std::vector<std::string> symbols;
  for (const Symbol& symbol : file.symbols) {
    if (symbol.buffer) interface.symbol_of[*symbol.buffer] = symbols.size();
    symbols.push_back(symbol.contents.name);
  }
  interface.symbols = identifiers(symbols, "symbol");

  std::vector<std::string> fields;
  for (BufferId id = 0; id < file.mix.buffers.size(); ++id) {
    if (!interface.symbol_of.contains(id)) fields.push_back(file.mix.buffers[id].name);
  }
  for (const Entry& entry : file.entries) {
    if (entry.tasks.empty()) continue;
    for (const Scalar& scalar : entry.scalars) {
      fields.push_back(fmt::format("{}_{}", entry.name, scalar.place));
      interface.scalars.push_back({"", entry, scalar});
    }
  }
  fields = identifiers(fields, "field");
  auto field = fields.begin();
  for (BufferId id = 0; id < file.mix.buffers.size(); ++id) {
    const auto symbol = interface.symbol_of.find(id);
    interface.buffers.push_back(
        symbol == interface.symbol_of.end() ? *field++ : interface.symbols[symbol->second]);
  }
  for (ScalarField& scalar : interface.scalars) scalar.name = *field++;
  return interface;
}

std::vector<bool> used_buffers(const Mix& mix) {
  std::vector<bool> used(mix.buffers.size());
  for (const Task& task : mix.tasks) {
    for (const Operand& operand : task.operands) used[operand.range.buffer] = true;
  }
  return used;
}

bool has_getter(const Symbol& symbol) { return symbol.buffer.has_value(); }

}  // namespace exporting

Exported export_plan(const ExportRequest& request) {
  using namespace exporting;
  require_exportable(request.file.mix, request.plan);
  require_exportable_pointers(request.file);
  const Interface interface = interface_of(request.file, request.name);
  Exported exported{{}, {}, summary(request, interface)};
  exported.sources.push_back({fmt::format("{}.hpp", interface.name), header(request, interface)});
  exported.sources.push_back({fmt::format("{}.cu", interface.name), source(request, interface)});
  exported.sources.push_back({fmt::format("{}_test.cu", interface.name),
                              self_test(request.file, interface, exported.data)});
  return exported;
}

}  // namespace fatkernel
