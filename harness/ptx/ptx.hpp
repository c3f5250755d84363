// PTX as data. The reader knows the shape of every statement but not the meaning of instructions,
// so it takes any module; what may be rewritten is for facts.hpp to say.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace fatkernel::ptx {

using Tokens = std::vector<std::string>;

enum class StateSpace : std::uint8_t { global, constant, shared, local, param, reg };

/// A variable or a parameter. `%r<8>` is one, named `%r`.
struct Variable {
  std::string name{};
  StateSpace space = StateSpace::reg;
  std::string type{};  ///< "u32"
  std::size_t bytes = 0;
  std::size_t alignment = 1;
  std::size_t offset = 0;  ///< Of a parameter, among its function's.
  bool is_array = false;
  bool is_extern = false;
  bool is_managed = false;
  Tokens declarator{};             ///< All that precedes `=`, without linkage such as `.visible`.
  Tokens initializer{};            ///< All that follows it.
  std::size_t begin = 0, end = 0;  ///< In Module::text, if its declaration is of it alone.

  /// Whether the compiler made it, for a string literal or a table of constants. Nothing writes it.
  [[nodiscard]] bool is_literal() const;
};

struct Statement {
  enum class Kind : std::uint8_t {
    instruction,
    label,
    declaration,
    directive,  ///< Such as `.pragma`. `.loc` is dropped.
    open,       ///< `{`
    close,
  };
  Kind kind = Kind::instruction;
  std::string word{};              ///< The opcode with its modifiers, the label or the directive.
  std::vector<Tokens> operands{};  ///< Split at the outermost commas.
  std::string guard{};             ///< The predicate register, if any.
  bool guard_negated = false;
  Variable variable{};  ///< Of a declaration. One of several names becomes several statements.

  /// Whether it is this instruction: "ld" for `ld.global.nc.f32`.
  [[nodiscard]] bool is(std::string_view name) const;
  /// Whether its opcode has this modifier, alone or qualified: "shared" for `.shared::cta` too.
  [[nodiscard]] bool has(std::string_view modifier) const;
  [[nodiscard]] std::string_view name() const;
};

struct Function {
  std::string name{};
  bool is_entry = false;
  bool is_defined = false;
  bool has_prototype = false;
  std::vector<Variable> results{};
  std::vector<Variable> parameters{};
  std::map<std::string, std::vector<std::size_t>> directives{};  ///< ".maxntid": {256, 1, 1}
  std::vector<Statement> body{};                                 ///< Without its own braces.
  std::size_t begin = 0, body_begin = 0, end = 0;                ///< Its place in Module::text.

  [[nodiscard]] std::size_t parameter_bytes() const {
    return parameters.empty() ? 0 : parameters.back().offset + parameters.back().bytes;
  }
};

/// Where each name first stands in one of a module's lists.
using NamePlaces = std::map<std::string, std::size_t, std::less<>>;

struct Module {
  std::string name{};  ///< For messages: the file that it came from.
  std::string text{};
  std::size_t header_end = 0;         ///< Where in `text` .version, .target and .address_size end.
  int version = 0;                    ///< 90 for 9.0.
  std::string target{};               ///< "sm_90a"
  bool is_debug = false;              ///< Compiled with -G.
  std::vector<Function> functions{};  ///< In order. A definition takes its prototype's place.
  std::vector<Variable> variables{};
  NamePlaces function_places{};
  NamePlaces variable_places{};

  [[nodiscard]] int architecture() const;  ///< 90 for sm_90a.
  /// Null if there is none.
  [[nodiscard]] const Function* function(std::string_view wanted) const;
  [[nodiscard]] const Variable* variable(std::string_view wanted) const;
};

/// Throws InputError, as "name:line: cause".
Module parse(std::string name, std::string text);

/// Whether a token is an identifier or a register, and not a number, a directive or punctuation.
bool is_name(std::string_view token);

std::string print(const Tokens& tokens);
/// One line.
std::string print(const Statement& statement);

}  // namespace fatkernel::ptx
