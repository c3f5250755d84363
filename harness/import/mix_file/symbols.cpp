#include "harness/import/mix_file/symbols.hpp"

#include <memory>
#include <utility>

#include "harness/import/mix_file/task_list.hpp"
#include "harness/support/text.hpp"

namespace fatkernel::load {
namespace {

/// PTX shows the type of a scalar, short of its sign, but most arrays and structs only as bytes.
std::optional<ElementType> declared_type(const ptx::Variable& variable) {
  std::string name = variable.type;
  if (name.starts_with('s')) name[0] = 'i';
  const std::optional<ElementType> type = element_type_named(name);
  return type && (!variable.is_array || is_float(*type)) ? type : std::nullopt;
}

void check_setting(const SymbolSetting& setting, const ptx::Variable& variable) {
  const Buffer& given = setting.contents;
  const std::string name = in_quotes(given.name);
  if (variable.space == ptx::StateSpace::constant) {
    if (given.init.kind == Init::Kind::poison) {
      fail(setting.line, "symbol {} is __constant__, so it needs \"init\"", name);
    }
    if (given.expect) {
      fail(setting.line, "symbol {} is __constant__, so there is nothing to expect", name);
    }
  }
  const std::optional<ElementType> declared = declared_type(variable);
  if (declared && declared != given.type &&
      (is_float(*declared) || is_float(given.type) || size_of(*declared) != size_of(given.type))) {
    fail(setting.line, "the type of {} is {} in the PTX, but {} is stated", name,
         name_of(*declared), name_of(given.type));
  }
  if (variable.bytes % size_of(given.type) != 0) {
    fail(setting.line, "{} has {}, which is not a whole number of {} elements", name,
         counted(variable.bytes, "byte"), name_of(given.type));
  }
}

/// Contents for all of `whole`: what the setting gives, and then zeros.
Init extended(const Init& init, const SymbolSetting& setting, const Buffer& whole) {
  Buffer part = whole;
  part.size =
      setting.size.value_or(init.data ? init.data->size() / size_of(whole.type) : whole.size);
  if (part.size > whole.size) {
    fail(setting.line, "{} holds {} of {}, but is given {}", in_quotes(setting.contents.name),
         counted(whole.size, "element"), name_of(whole.type), part.size);
  }
  const bool is_whole = init.data ? init.data->size() == whole.bytes() : part.size == whole.size;
  if (is_whole || init.kind == Init::Kind::poison) return init;
  std::vector<std::byte> data = contents_of(part, init);
  data.resize(whole.bytes());
  return {Init::Kind::data, 0, std::make_shared<const std::vector<std::byte>>(std::move(data))};
}

Symbol set_symbol(const SymbolSetting& setting, const SourceVariable& target) {
  check_setting(setting, *target.variable);
  Buffer contents = setting.contents;
  contents.name = target.name;
  contents.size = target.variable->bytes / size_of(contents.type);
  for (const DataFile& file : setting.files) {
    at_line(setting.line, [&] { require_elements(file, contents.size); });
  }
  contents.init = extended(contents.init, setting, contents);
  if (contents.expect) contents.expect = extended(*contents.expect, setting, contents);
  const bool is_set = contents.init.kind != Init::Kind::poison;
  return {target.module, target.variable->name, std::move(contents), is_set};
}

std::vector<SourceVariable> targets_of(const SymbolSetting& setting, const Sources& sources,
                                       std::span<const std::string> source_names) {
  const std::string& name = setting.contents.name;
  std::vector<SourceVariable> targets =
      at_line(setting.line, [&] { return sources.variables_named(name); });
  if (!setting.source) return targets;
  const ModuleId module = find_source(setting.source, source_names);
  std::erase_if(targets, [&](const SourceVariable& target) { return target.module != module; });
  if (targets.empty()) {
    fail(setting.source.line, "{} has no variable {}", source_names[module], in_quotes(name));
  }
  return targets;
}

Symbol unset_symbol(ModuleId module, const ptx::Variable& variable, const std::string& name) {
  const ElementType type =
      variable.is_array ? ElementType::u8 : declared_type(variable).value_or(ElementType::u8);
  return {
      module, variable.name, {.name = name, .size = variable.bytes / size_of(type), .type = type}};
}

}  // namespace

SymbolTable::SymbolTable(std::span<const SymbolSetting> settings, const Sources& sources,
                         std::span<const std::string> source_names, MixFile& file)
    : file_(file) {
  for (const SourceVariable& known : sources.variables()) names_[known.variable] = known.name;
  for (const SymbolSetting& setting : settings) {
    for (const SourceVariable& target : targets_of(setting, sources, source_names)) {
      if (added_.contains(target.variable)) {
        fail(setting.line, "{} is already among the symbols", in_quotes(setting.contents.name));
      }
      try {
        add(*target.variable, set_symbol(setting, target));
      } catch (const LineError& error) {
        fail(error.line, "in {}: {}", source_names[target.module], error.what());
      }
    }
  }
}

std::vector<Operand> SymbolTable::use(ModuleId module, const ptx::KernelFacts& facts,
                                      std::size_t line, std::vector<Warning>& warnings) {
  for (const ptx::Variable* const variable : facts.variables) {
    const auto name = names_.find(variable);
    if (variable->space != ptx::StateSpace::constant || name == names_.end()) continue;
    if (added_.contains(variable)) continue;
    add(*variable, unset_symbol(module, *variable, name->second));
    if (!variable->initializer.empty()) continue;
    warnings.push_back({line, fmt::format("this kernel uses the __constant__ variable {}, which is "
                                          "all zeros unless you set it under \"symbols\"",
                                          in_quotes(name->second))});
  }
  std::vector<Operand> operands;
  for (const ptx::Variable* const variable : facts.device_variables) {
    if (!added_.contains(variable)) {
      const std::string& name = names_.try_emplace(variable, variable->name).first->second;
      add(*variable, unset_symbol(module, *variable, name));
    }
    const Symbol& symbol = file_.symbols[added_.at(variable)];
    operands.push_back({{*symbol.buffer, 0, symbol.contents.size}, Access::read_write});
  }
  return operands;
}

void SymbolTable::add(const ptx::Variable& variable, Symbol symbol) {
  // Not poison: it has its source's value, which must be restored between runs.
  if (!symbol.is_set) symbol.contents.init = {Init::Kind::constant};
  if (variable.space == ptx::StateSpace::global) {
    symbol.buffer = file_.mix.buffers.size();
    file_.mix.buffers.push_back(symbol.contents);
  }
  added_[&variable] = file_.symbols.size();
  file_.symbols.push_back(std::move(symbol));
}

}  // namespace fatkernel::load
