#include "harness/splice/rewriting.hpp"

#include <algorithm>
#include <map>

#include <fmt/format.h>

#include "harness/model/backend.hpp"
#include "harness/toolchain/assembler.hpp"

namespace fatkernel::ptx {
namespace {

static_assert(prefetches_per_task == 4 && sizeof(Prefetch) == 16 && sizeof(BlockRecord) == 16 &&
                  BlockRecord::start_shift == 5,
              "snippets.ptx.in has these numbers");

std::map<std::string_view, std::string_view> read_snippets() {
  std::string_view rest =
#include "harness/splice/snippets.ptx.in.inc"
      ;
  constexpr std::string_view mark = "\n//# ";
  std::map<std::string_view, std::string_view> found;
  for (std::size_t at = rest.find(mark); at != std::string_view::npos; at = rest.find(mark)) {
    rest.remove_prefix(at + mark.size());
    const std::size_t begin = rest.find('\n') + 1;
    found[rest.substr(0, rest.find_first_of(":\n"))] = rest.substr(begin, rest.find(mark) - begin);
  }
  return found;
}

bool is_read_only_load(const Statement& statement) {
  return statement.is("ldu") || (statement.is("ld") && statement.has("nc"));
}

std::vector<std::string> declarators_of(const std::vector<Variable>& variables) {
  std::vector<std::string> texts;
  texts.reserve(variables.size());
  for (const Variable& variable : variables) texts.push_back(print(variable.declarator));
  return texts;
}

}  // namespace

std::vector<AddedParameter> prologue_parameters(std::size_t offset) {
  const std::size_t flags = offset + offsetof(PrologueValues, flags);
  return {{"fk$prefetches", offset + offsetof(PrologueValues, prefetches), 8},
          {"fk$prefetch", flags + offsetof(Prologue, prefetch), 1},
          {"fk$release_first", flags + offsetof(Prologue, release_first), 1},
          {"fk$wait_first", flags + offsetof(Prologue, wait_first), 1},
          {"fk$wait_last", flags + offsetof(Prologue, wait_last), 1}};
}

std::vector<std::string> declarators_of(const std::vector<AddedParameter>& parameters) {
  std::vector<std::string> texts;
  texts.reserve(parameters.size());
  for (const auto& [name, offset, bytes, points_into_table] : parameters) {
    texts.push_back(bytes <= 8 ? fmt::format(".param .u{} {}", 8 * bytes, name)
                               : fmt::format(".param .align 16 .b8 {}[{}]", name, bytes));
  }
  return texts;
}

std::string snippets(std::initializer_list<std::string_view> names) {
  static const std::map<std::string_view, std::string_view> all = read_snippets();
  std::string text;
  for (const std::string_view name : names) text += all.at(name);
  return text;
}

std::string with_table_loads(std::string_view text, std::string_view load) {
  constexpr std::string_view mark = "ld.fk$table";
  std::string result;
  for (std::size_t at = text.find(mark); at != std::string_view::npos; at = text.find(mark)) {
    result.append(text.substr(0, at)).append(load);
    text.remove_prefix(at + mark.size());
  }
  return result.append(text);
}

std::string print_header(std::string_view target, int version) {
  version = std::clamp(version, 90, newest_ptx_version());
  return fmt::format(".version {}.{}\n.target {}\n.address_size 64\n", version / 10, version % 10,
                     target);
}

std::string print_head(const Function& function, std::string_view name,
                       const std::vector<std::string>& more_parameters) {
  std::vector<std::string> parameters = declarators_of(function.parameters);
  parameters.insert(parameters.end(), more_parameters.begin(), more_parameters.end());
  const std::string results =
      function.results.empty()
          ? ""
          : fmt::format("({}) ", fmt::join(declarators_of(function.results), ", "));
  return fmt::format("{} {}{}(\n  {})\n", function.is_entry ? ".visible .entry" : ".func", results,
                     name, fmt::join(parameters, ",\n  "));
}

std::string print_directives(const Function& function) {
  std::string text;
  for (const auto& [name, numbers] : function.directives) {
    text += fmt::format("{} {}\n", name, fmt::join(numbers, ", "));
  }
  return text;
}

bool uses_read_only_cache(const KernelFacts& kernel) {
  return std::ranges::any_of(kernel.functions, [](const Function* function) {
    return std::ranges::any_of(function->body, is_read_only_load);
  });
}

void make_coherent(Statement& statement) {
  if (!is_read_only_load(statement)) return;
  std::string& word = statement.word;
  if (statement.is("ldu")) {
    word.erase(2, 1);
  } else {
    word.erase(word.find(".nc"), 3);
  }
}

void leave_by_label(Statement& statement) {
  if (!statement.is("ret") && !statement.is("exit")) return;
  statement.word = "bra";
  statement.operands = {{"fk$leave"}};
}

}  // namespace fatkernel::ptx
