// Writes Executables, and what joins them to Arguments, as the tables that templates/plan.cu.in
// reads.
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include <fmt/format.h>

#include "harness/model/errors.hpp"
#include "harness/model/footprint.hpp"
#include "harness/plan/lower.hpp"
#include "harness/ptx/contractions.hpp"
#include "harness/ptx/lexer.hpp"
#include "harness/ptx/ptx.hpp"
#include "harness/report/export/interface.hpp"
#include "harness/report/export/text.hpp"
#include "harness/support/vectors.hpp"

namespace fatkernel::exporting {
namespace {

/// ptxas contracts only when it optimises. The last value of an option counts.
bool contracts(std::span<const std::string> ptxas_options) {
  bool fmad = true;
  bool optimises = true;
  bool compiles_fastest = false;
  for (const std::string_view option : ptxas_options) {
    const std::string_view name = option.substr(0, option.find('='));
    if (name == "-g" || name == "--device-debug") return false;
    if (name == "--fmad" || name == "-fmad") {
      fmad = option.ends_with("true");
    } else if (name == "--Ofast-compile" || name == "-Ofc") {
      compiles_fastest = option.ends_with("max");
    } else if (name == "--opt-level" || name.starts_with("-O")) {
      optimises = !option.ends_with('0');
    }
  }
  return fmad && optimises && !compiles_fastest;
}

std::string view_of(const std::string& array) {
  return fmt::format("{{{0}, sizeof {0} - 1}}", array);
}

/// Prints rows as their initialisers.
class TablePrinter {
 public:
  explicit TablePrinter(const ExportRequest& request) : request_(request) {}

  /// Throws InputError if the symbols' values are too large to embed.
  void add_variables() {
    constexpr std::size_t most_mib = 16;
    std::size_t bytes = 0;
    std::vector<std::string> rows;
    for (const Symbol& symbol : request_.file.symbols) {
      Buffer part = symbol.contents;
      if (part.init.kind == Init::Kind::constant) part.size = 1;
      if (!symbol.is_set) part = {};
      if (bytes += part.bytes(); bytes > most_mib << 20) {
        throw InputError(fmt::format(
            "symbol {}: an export holds at most {} MiB of symbols' values; give it one number as "
            "its `init`, and use its setter",
            symbol.contents.name, most_mib));
      }
      const std::string initial = fmt::format("initial_{}", rows.size());
      arrays_ += define_bytes(initial, as_text(contents_of(part, part.init)));
      rows.push_back(fmt::format("{{{}, {}, {}, {}}}",
                                 print(symbol.home(request_.program).module()),
                                 print(symbol.variable), symbol.is_managed, view_of(initial)));
    }
    text_ += define_table("Variable", "variables", rows);
  }

  /// Defines `NAME::executable()`.
  void add(const char* name, const Executable& executable) {
    text_ += fmt::format("\nnamespace {} {{\n", name);
    std::string members;
    const auto table = [&](const char* type, const char* member, const auto& rows) {
      const auto printed = to_vector(rows, [&](const auto& row) { return print(row); });
      text_ += define_table(type, member, printed);
      members += fmt::format("  all.{0} = rows({0});\n", member);
    };
    table("Executable::Module", "modules", executable.modules);
    table("Executable::Link", "links", executable.links);
    table("Executable::Kernel", "kernels", executable.kernels);
    table("std::size_t", "parameter_offsets", executable.parameter_offsets);
    table("Executable::Launch", "launches", executable.launches);
    table("Executable::Transfer", "transfers", executable.transfers);
    table("Executable::Node", "nodes", executable.nodes);
    table("Executable::Edge", "edges", executable.edges);
    table("Executable::Relocation", "relocations", executable.relocations);
    table("Executable::Arguments", "arguments", executable.arguments);
    table("int", "stream_partitions", executable.stream_partitions);
    text_ += fmt::format(
        "{}{}\nExecutable executable() {{\n  Executable all;\n  all.as_graph = {};\n{}"
        "  all.parameters.assign(parameters, sizeof parameters - 1);\n"
        "  all.tables.assign(tables, sizeof tables - 1);\n  return all;\n}}\n}}  // namespace {}\n",
        define_bytes("parameters", executable.parameters),
        define_bytes("tables", executable.tables), executable.as_graph, members, name);
  }

  [[nodiscard]] std::string text() const { return arrays_ + text_; }

 private:
  template <class... Members>
  std::string braced(const Members&... members) {
    return fmt::format("{{{}}}", fmt::join(std::vector<std::string>{print(members)...}, ", "));
  }

  static std::string print(std::integral auto number) { return fmt::format("{}", number); }
  static std::string print(std::string_view text) { return string_literal(text); }
  static std::string print(Executable::Work work) {
    constexpr const char* names[] = {"launch", "copy", "memset", "event", "external"};
    return fmt::format("Work::{}", names[static_cast<int>(work)]);
  }
  static std::string print(Executable::Target target) {
    constexpr const char* names[] = {"buffer", "prefetch", "tables"};
    return fmt::format("Target::{}", names[static_cast<int>(target)]);
  }
  static std::string print(EdgeKind kind) {
    constexpr const char* names[] = {"full", "programmatic", "block_start", "launch_completion"};
    return fmt::format("EdgeKind::{}", names[static_cast<int>(kind)]);
  }
  std::string print(Extent e) { return braced(e.x, e.y, e.z); }
  std::string print(Executable::Rows r) { return braced(r.first, r.count); }
  std::string print(Executable::Address a) { return braced(a.buffer, a.offset_bytes); }
  std::string print(Executable::Place p) { return braced(p.in_tables, p.offset); }
  std::string print(Executable::Edge e) { return braced(e.from, e.kind); }
  std::string print(Executable::Arguments a) { return braced(a.task, a.at); }
  std::string print(const Executable::Relocation& r) { return braced(r.at, r.target, r.address); }
  std::string print(const Executable::Transfer& t) {
    return braced(t.from, t.to, t.bytes, t.value);
  }
  std::string print(const Executable::Link& l) {
    return braced(l.home_module, l.variable, l.stand_in, l.by_address);
  }
  std::string print(const Executable::Kernel& k) {
    return fmt::format("{{{}, {}, {}, nullptr}}", k.module, print(k.entry),
                       print(k.parameter_offsets));
  }
  std::string print(const Executable::Launch& l) {
    return braced(l.kernel, l.grid, l.block, l.shared_bytes, l.parameters, l.cooperative,
                  l.high_priority, l.carve_out_pct, l.priority, l.cluster);
  }
  std::string print(const Executable::Node& n) {
    return braced(n.work, n.row, n.stream, n.edges, n.blocking);
  }

  /// Each module's code is printed once, so that all who use it share its variables.
  std::string print(const Executable::Module& module) {
    const auto [known, is_new] = modules_.try_emplace(module.cubin.data(), modules_.size());
    const std::string cubin = fmt::format("cubin_{}", known->second);
    const std::string ptx = fmt::format("ptx_{}", known->second);
    if (is_new) {
      arrays_ += define_bytes(cubin, module.cubin);
      arrays_ += define_bytes(
          ptx, portable_ptx(std::string(module.ptx), request_.program.kernels().ptxas_options));
    }
    return fmt::format("{{{}, {}, {}, {}}}", view_of(cubin), module.compute_capability,
                       view_of(ptx), print(module.links));
  }

  const ExportRequest& request_;
  std::map<const char*, std::size_t> modules_;
  std::string arrays_;
  std::string text_;
};

/// The chains of pieces of blocks may hold only for aligned pointers.
std::size_t least_alignment(const Mix& mix, const Plan& plan) {
  const auto relies = [&](const Step& step) {
    return step.piece_threads > 0 && mix.tasks[step.tasks.front()].accesses->keeps_alignment;
  };
  return std::ranges::any_of(plan.steps, relies) ? known_alignment : 1;
}

std::string argument_tables(const Mix& mix, const Plan& plan, const Interface& interface) {
  const std::size_t alignment = least_alignment(mix, plan);
  const std::vector<bool> used = used_buffers(mix);
  const std::vector<bool> written = written_buffers(mix);
  std::vector<std::string> buffers;
  for (BufferId id = 0; id < mix.buffers.size(); ++id) {
    const std::string& name = interface.buffers[id];
    const std::string home = interface.symbol_of.contains(id)
                                 ? fmt::format("{}, 0", interface.symbol_of.at(id))
                                 : fmt::format("-1, offsetof(Arguments, {})", name);
    buffers.push_back(
        fmt::format("{{\"{}\", {}, {}, {}, {}, {}}}", name, home, mix.buffers[id].bytes(),
                    std::max(size_of(mix.buffers[id].type), alignment), used[id], written[id]));
  }
  std::vector<std::string> scalars;
  std::vector<std::string> tasks;
  for (const ScalarField& field : interface.scalars) {
    scalars.push_back(
        fmt::format("{{\"{0}\", offsetof(Arguments, {0}), {1}, {{{2}, {3}}}, {4}, {5}}}",
                    field.name, size_of(field.scalar.type), tasks.size(), field.entry.tasks.size(),
                    field.scalar.offset, field.scalar.is_fixed));
    for (const TaskId task : field.entry.tasks) tasks.push_back(std::to_string(task));
  }
  return define_table("Buffer", "buffers", buffers) + define_table("Scalar", "scalars", scalars) +
         define_table("std::size_t", "scalar_tasks", tasks);
}

}  // namespace

std::string portable_ptx(const std::string& ptx, std::span<const std::string> ptxas_options) {
  if (contracts(ptxas_options)) return ptx;
  std::string rounded;
  std::size_t copied = 0;
  for (ptx::Lexer lexer("the exported PTX", ptx); !lexer.peek().empty();) {
    const std::size_t start = lexer.position();
    ptx::Statement instruction{.word = lexer.take()};
    while (instruction.word[0] != '.' && lexer.peek().starts_with('.')) {
      instruction.word += lexer.take();
    }
    if (!ptx::leaves_rounding_open(instruction)) continue;
    const std::size_t end = start + instruction.name().size();
    rounded.append(ptx, copied, end - copied).append(".rn");
    copied = end;
  }
  return rounded.append(ptx, copied);
}

std::string define_tables(const ExportRequest& request, const Interface& interface) {
  const Mix& mix = request.file.mix;
  Plan serial;
  for (TaskId id = 0; id < mix.tasks.size(); ++id) serial.steps.push_back({.tasks = {id}});
  TablePrinter printer(request);
  printer.add_variables();
  printer.add("planned", lower(mix, request.plan, request.program));
  printer.add("serial", lower(mix, serial, request.program));
  return argument_tables(mix, request.plan, interface) + printer.text();
}

}  // namespace fatkernel::exporting
