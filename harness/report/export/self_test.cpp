#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>

#include <fmt/core.h>

#include "harness/report/export/interface.hpp"
#include "harness/report/export/text.hpp"
#include "harness/support/arithmetic.hpp"

namespace fatkernel::exporting {
namespace {

constexpr std::string_view test_template =
#include "harness/report/export/templates/self_test.cu.in.inc"
    ;
constexpr std::string_view memory_part =
#include "harness/report/export/templates/self_test_memory.cu.in.inc"
    ;
constexpr std::string_view timing_part =
#include "harness/report/export/templates/self_test_timing.cu.in.inc"
    ;

constexpr std::size_t most_embedded_bytes = 1 << 20;

std::string array_row(const Buffer& buffer, const std::string& name) {
  const auto real = [](double value) {
    return number_literal(ElementType::f64, float_bits(ElementType::f64, value));
  };
  const ElementType compared = buffer.compared_as.value_or(buffer.type);
  const ElementType type = buffer.bytes() % size_of(compared) == 0 ? compared : buffer.type;
  return fmt::format("{{\"{}\", Type::{}, {}, {}, {}, {}}}", name, name_of(type),
                     buffer.bytes() / size_of(type), size_of(type), real(buffer.tolerance.rtol),
                     real(buffer.tolerance.atol));
}

/// Adds to `data_files` what it does not embed.
std::string buffer_table(const Mix& mix, const Interface& interface,
                         std::vector<File>& data_files) {
  constexpr const char* spaces[] = {"device", "pinned", "mapped", "pageable"};
  constexpr const char* inits[] = {"poison", "constant", "random", "iota", "data"};
  const std::vector<BufferId> consumed = consumed_buffers(mix);
  std::size_t room_bytes = most_embedded_bytes;
  std::string text;
  std::vector<std::string> rows;
  for (BufferId id = 0; id < mix.buffers.size(); ++id) {
    if (interface.symbol_of.contains(id)) continue;
    const Buffer& buffer = mix.buffers[id];
    const std::string& name = interface.buffers[id];
    const Init& init = buffer.init;
    std::string data = "nullptr, nullptr";
    if (init.kind == Init::Kind::data && buffer.bytes() <= room_bytes) {
      room_bytes -= buffer.bytes();
      text += define_bytes(fmt::format("data_{}", id), as_text(*init.data));
      data = fmt::format("data_{}, nullptr", id);
    } else if (init.kind == Init::Kind::data) {
      const std::string path = fmt::format("{}.{}.bin", interface.name, name);
      data_files.push_back({path, std::string(as_text(*init.data))});
      data = fmt::format("nullptr, \"{}\"", path);
    }
    rows.push_back(
        fmt::format("{{{}, offsetof(Arguments, {}), Space::{}, {},\n     Init::{}, {:#x}, {}}}",
                    array_row(buffer, name), name, spaces[static_cast<int>(buffer.space)],
                    std::ranges::binary_search(consumed, id), inits[static_cast<int>(init.kind)],
                    init.kind == Init::Kind::random ? stable_hash(buffer.name) : init.bits, data));
  }
  return text + define_table("Buffer", "buffers", rows);
}

std::string variable_table(const MixFile& file, const Interface& interface) {
  const std::vector<bool> written = written_buffers(file.mix);
  std::vector<std::string> rows;
  for (std::size_t i = 0; i < file.symbols.size(); ++i) {
    const Symbol& symbol = file.symbols[i];
    if (!has_getter(symbol)) continue;
    const std::string& name = interface.symbols[i];
    rows.push_back(
        fmt::format("{{{0}, {1},\n     set<{2}, &Plan::set_{3}>, get<{2}, &Plan::get_{3}>}}",
                    array_row(symbol.contents, name), symbol.buffer && written[*symbol.buffer],
                    cpp_type(symbol.contents.type), name));
  }
  return define_table("Variable", "variables", rows);
}

std::string pointer_table(const Mix& mix, const Interface& interface) {
  std::vector<std::string> rows;
  for (BufferId id = 0; id < mix.buffers.size(); ++id) {
    for (const auto& [at, target] : mix.buffers[id].init.pointers) {
      rows.push_back(fmt::format("{{\"{}\", {}, offsetof(Arguments, {}), {}}}",
                                 interface.buffers[id], at, interface.buffers[target.buffer],
                                 target.offset_bytes));
    }
  }
  return define_table("Pointer", "pointers", rows);
}

}  // namespace

std::string self_test(const MixFile& file, const Interface& interface,
                      std::vector<File>& data_files) {
  const std::string tables = buffer_table(file.mix, interface, data_files) +
                             variable_table(file, interface) + pointer_table(file.mix, interface);
  return fill_in(test_template, {{"name", interface.name},
                                 {"tables", tables},
                                 {"memory", std::string(memory_part)},
                                 {"timing", std::string(timing_part)}});
}

}  // namespace fatkernel::exporting
