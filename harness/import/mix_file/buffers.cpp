#include "harness/import/mix_file/buffers.hpp"

#include <algorithm>
#include <cmath>
#include <memory>
#include <string>
#include <system_error>
#include <utility>

#include "harness/import/mix_file/number.hpp"
#include "harness/import/mix_file/task_list.hpp"
#include "harness/support/text.hpp"

namespace fatkernel::load {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t max_buffer_tib = 1;

/// Reads the `init` or `expect` of one buffer or symbol.
struct ContentsReader {
  const Scope& scope;
  const fs::path& folder;
  ElementType type;
  std::optional<std::size_t> size;
  bool may_be_shorter;
  std::vector<DataFile> unsized_files{};  ///< Those read while the size was unknown.

  [[nodiscard]] Init read(const Node& node) {
    if (node.kind == Node::Kind::list) return from_list(node);
    const std::string& text = node.scalar();
    if (text == "random" || text == "iota") {
      if (node.key != "init") fail(node.line, "only \"init\" may be {}", text);
      return {text == "random" ? Init::Kind::random : Init::Kind::iota};
    }
    std::error_code ignored;
    const bool names_file = fs::is_regular_file(folder / text, ignored);
    if (const std::optional<Number> number = Number::try_read(node, scope)) {
      if (names_file && is_identifier(text)) {
        fail(node.line, "{0} is both a param and a file; rename one, or write ./{0}", text);
      }
      return {Init::Kind::constant, number->bits(type)};
    }
    if (!names_file && !looks_like_path(text)) refuse_as_number(node);
    return from_file(node);
  }

  /// Whether it has an extension, as "a.npy" has and "0.5" and "1.e3" have not.
  static bool looks_like_path(const std::string& text) {
    const std::string extension = fs::path(text).extension().string();
    return extension.size() > 3 && is_identifier(extension.substr(1));
  }

  [[noreturn]] void refuse_as_number(const Node& node) const {
    std::vector<std::string> words = scope.number_names();
    words.insert(words.end(), {"random", "iota"});
    std::string hint = did_you_mean(node.text, words);
    if (node.text.starts_with("rand")) hint = "; did you mean \"random\"?";
    if (node.text.starts_with("zero")) hint = "; did you mean 0?";
    if (node.text == "ones") hint = "; did you mean 1?";
    try {
      if (!is_identifier(node.text)) std::ignore = Number(node, scope);
    } catch (const LineError& error) {
      hint = fmt::format(" ({})", error.what());
    }
    fail(node.line, "{} is neither a file nor a number{}", in_quotes(node.text), hint);
  }

  [[nodiscard]] Init from_list(const Node& list) const {
    std::vector<std::byte> data;
    append_elements(list, data);
    require_length(data.size() / size_of(type), "the list", list.line);
    return from_data(std::move(data));
  }

  /// Flattens nested lists in C order.
  void append_elements(const Node& node, std::vector<std::byte>& data) const {
    if (node.kind == Node::Kind::list) {
      for (const Node& item : node.children) append_elements(item, data);
      return;
    }
    const std::uint64_t bits = Number(node, scope).bits(type);
    const auto bytes = std::as_bytes(std::span(&bits, 1)).first(size_of(type));
    for (const std::byte byte : bytes) data.push_back(byte);
  }

  [[nodiscard]] Init from_file(const Node& node) {
    const DataFile file =
        at_line(node.line, [&] { return inspect_data_file(folder / node.text, type); });
    if (may_be_shorter && !size) {
      unsized_files.push_back(file);
    } else {
      at_line(node.line, [&] { require_elements(file, size); });
    }
    require_length(file.data_bytes / size_of(type), node.text, node.line);
    return from_data(at_line(node.line, [&] { return read_data(file); }));
  }

  static Init from_data(std::vector<std::byte> data) {
    return {Init::Kind::data, 0, std::make_shared<const std::vector<std::byte>>(std::move(data))};
  }

  void require_length(std::size_t length, std::string_view source, std::size_t line) const {
    if (!size || length == *size || (may_be_shorter && length < *size)) return;
    fail(line, "{} holds {} of {}, but the size is {}", source, counted(length, "element"),
         name_of(type), *size);
  }
};

double read_tolerance(const Node& node, const Scope& scope) {
  if (!node) return 0;
  const double value = value_of(ElementType::f64, Number(node, scope).bits(ElementType::f64));
  if (!std::isfinite(value) || value < 0) {
    fail(node.line, "{} must be finite and not negative, but is {}", node.key, value);
  }
  return value;
}

/// What buffers and symbols have in common, short of their size and contents.
Buffer read_declaration(const Node& node, const Scope& scope, std::string_view owner) {
  require_printable(node.key, node.line);
  const std::vector<std::string> types(std::begin(element_type_names),
                                       std::end(element_type_names));
  return {.name = node.key,
          .tolerance = {read_tolerance(node["rtol"], scope), read_tolerance(node["atol"], scope)},
          .type = static_cast<ElementType>(node.required("type", owner).choice(types))};
}

std::optional<std::size_t> read_size(const Node& node, Scope& scope, ElementType type) {
  if (!node) return std::nullopt;
  const Expression stated(node.scalar(), node.line, scope);
  scope.stated_sizes.push_back(stated);
  const std::size_t size = stated.count("a size");
  if (size > (max_buffer_tib << 40) / size_of(type)) {
    fail(node.line, "{} elements of {} are over the limit of {} TiB", size, name_of(type),
         max_buffer_tib);
  }
  return size;
}

Buffer read_buffer(const Node& node, Scope& scope, const fs::path& folder) {
  const std::string owner = fmt::format("buffer {}", in_quotes(node.key));
  node.allow_only({"type", "size", "init", "expect", "rtol", "atol", "memory"}, owner);
  Buffer buffer = read_declaration(node, scope, owner);
  if (const Node& memory = node["memory"]) {
    buffer.space = static_cast<Space>(memory.choice({"device", "pinned", "mapped", "pageable"}));
  }
  ContentsReader reader{scope, folder, buffer.type, read_size(node["size"], scope, buffer.type),
                        false};
  if (const Node& init = node["init"]) buffer.init = reader.read(init);
  if (buffer.init.data) reader.size = buffer.init.data->size() / size_of(buffer.type);
  if (!reader.size) fail(node.line, "{} needs \"size\", or a list or a file as its init", owner);
  buffer.size = *reader.size;
  if (const Node& expect = node["expect"]) buffer.expect = reader.read(expect);
  return buffer;
}

SymbolSetting read_symbol(const Node& node, Scope& scope, const fs::path& folder) {
  const std::string owner = fmt::format("symbol {}", in_quotes(node.key));
  node.allow_only({"type", "size", "init", "expect", "rtol", "atol", "source"}, owner);
  Buffer contents = read_declaration(node, scope, owner);
  ContentsReader reader{scope, folder, contents.type, read_size(node["size"], scope, contents.type),
                        true};
  if (const Node& init = node["init"]) contents.init = reader.read(init);
  if (const Node& expect = node["expect"]) contents.expect = reader.read(expect);
  return {node.line, std::move(contents), reader.size, node["source"], reader.unsized_files};
}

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

std::vector<Buffer> read_buffers(const Node& buffers, Scope& scope, const fs::path& folder,
                                 const DeviceSpec& device) {
  std::vector<Buffer> result;
  std::size_t device_bytes = 0;
  for (const Node& node : buffers.fields()) {
    const Buffer& buffer = result.emplace_back(read_buffer(node, scope, folder));
    scope.buffers.emplace(buffer.name, result.size() - 1);
    if (buffer.space == Space::device) device_bytes += buffer.bytes();
    if (device_bytes > device.memory_bytes) {
      fail(node.line, "with {} the buffers take {} bytes, but {} has {}", in_quotes(buffer.name),
           device_bytes, device.name, device.memory_bytes);
    }
  }
  return result;
}

std::vector<SymbolSetting> read_symbol_settings(const Node& symbols, Scope& scope,
                                                const fs::path& folder) {
  std::vector<SymbolSetting> settings;
  for (const Node& node : symbols.fields()) {
    if (node.kind == Node::Kind::list) {
      for (const Node& item : node.children) settings.push_back(read_symbol(item, scope, folder));
    } else {
      settings.push_back(read_symbol(node, scope, folder));
    }
  }
  return settings;
}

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
  symbol.is_managed = variable.is_managed;
  symbol.starts_with_address =
      !symbol.is_set && std::ranges::any_of(variable.initializer, ptx::is_name);
  if (variable.space == ptx::StateSpace::global) {
    symbol.buffer = file_.mix.buffers.size();
    file_.mix.buffers.push_back(symbol.contents);
  }
  added_[&variable] = file_.symbols.size();
  file_.symbols.push_back(std::move(symbol));
}

}  // namespace fatkernel::load
