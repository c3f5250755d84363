#include "harness/report/export/code_tables.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "harness/model/errors.hpp"
#include "harness/report/export/portable_ptx.hpp"
#include "harness/report/export/text.hpp"

namespace fatkernel::exporting {
namespace {

constexpr std::size_t most_initial_mib = 16;

/// What the exported code repeats to fill the variable.
std::string initial_value(const Symbol& symbol) {
  if (!symbol.is_set) return "";
  Buffer part = symbol.contents;
  if (part.init.kind == Init::Kind::constant || part.init.kind == Init::Kind::poison) part.size = 1;
  return std::string(as_text(contents_of(part, part.init)));
}

}  // namespace

CodeTables::CodeTables(const std::vector<Symbol>& symbols, const PtxProgram& program)
    : program_(program) {
  for (const Symbol& symbol : symbols) {
    variable(symbol.module, symbol.variable, initial_value(symbol));
    if (initial_bytes_.size() > most_initial_mib << 20) {
      throw InputError(fmt::format(
          "symbol {}: an export holds at most {} MiB of symbols' values; give it one number as its "
          "`init`, and use its setter",
          symbol.contents.name, most_initial_mib));
    }
  }
}

std::size_t CodeTables::kernel(const LaunchImage& image) {
  const auto [place, is_new] =
      kernel_rows_.try_emplace({image.binary, image.entry}, kernels_.size());
  if (!is_new) return place->second;
  kernels_.push_back(fmt::format("{{{}, {}, {{{}, {}}}}}", binary(*image.binary),
                                 string_literal(image.entry), parameter_offsets_.size(),
                                 image.parameter_offsets.size()));
  for (const std::size_t offset : image.parameter_offsets) {
    parameter_offsets_.push_back(std::to_string(offset));
  }
  return place->second;
}

std::size_t CodeTables::binary(const Binary& wanted) {
  const auto row =
      static_cast<std::size_t>(std::ranges::find(binaries_, &wanted) - binaries_.begin());
  if (row < binaries_.size()) return row;
  binaries_.push_back(&wanted);
  for (const VariableLink& link : wanted.links) {
    const std::size_t home = variable(link.module, link.variable, "");
    links_.push_back(fmt::format("{{{}, {}, {}, {}}}", home, row, string_literal(link.stand_in),
                                 link.by_address));
  }
  return row;
}

std::size_t CodeTables::variable(ModuleId module, const std::string& name,
                                 const std::string& initial) {
  const auto [place, is_new] = variable_rows_.try_emplace({module, name}, variables_.size());
  if (!is_new) return place->second;
  const bool is_managed = program_.kernels().modules.at(module)->variable(name)->is_managed;
  variables_.push_back(fmt::format("{{{}, {}, {}, {{{}, {}}}}}", binary(program_.home(module)),
                                   string_literal(name), is_managed, initial_bytes_.size(),
                                   initial.size()));
  initial_bytes_ += initial;
  return place->second;
}

std::string CodeTables::text() const {
  std::string text;
  std::vector<std::string> rows;
  for (const Binary* each : binaries_) {
    text += define_bytes(fmt::format("cubin_{}", rows.size()), each->code.cubin);
    text += define_bytes(fmt::format("ptx_{}", rows.size()),
                         portable_ptx(each->ptx, program_.kernels().ptxas_options));
    rows.push_back(fmt::format("{{cubin_{0}, ptx_{0}}}", rows.size()));
  }
  text += define_table("Binary", "binaries", rows);
  text += define_bytes("initial_bytes", initial_bytes_);
  text += define_table("Variable", "variables", variables_);
  text += define_table("Link", "links", links_);
  text += define_table("std::size_t", "parameter_offsets", parameter_offsets_);
  text += define_table("Kernel", "kernels", kernels_);
  return text;
}

}  // namespace fatkernel::exporting
