// Checked arithmetic on 64-bit integers. Everything here throws LineError.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "harness/model/mix.hpp"

namespace fatkernel::load {

/// What names mean at one place in a file.
struct Scope {
  /// A param that is no 64-bit integer, such as 0.5, is kept as its text.
  std::map<std::string, std::variant<std::int64_t, std::string>> params{};
  std::vector<std::string> variables{};  ///< Of the enclosing repeats, outermost first.
  std::map<std::string, BufferId> buffers{};

  [[nodiscard]] bool has_number(const std::string& name) const;
  [[nodiscard]] std::vector<std::string> number_names() const;
  [[nodiscard]] std::vector<std::string> buffer_names() const;
};

/// The values of Scope::variables.
using Indices = std::span<const std::int64_t>;

/// Letters of any alphabet, digits and underscores, with no digit first.
bool is_identifier(std::string_view text);

/// The value of a decimal or hexadecimal literal, which may have a C suffix. Nothing if the text is
/// no such literal, needs more than 64 bits, or has a leading zero and so may be meant as octal.
std::optional<std::uint64_t> integer_literal(std::string_view text);

class Expression {
 public:
  Expression(std::string text, std::size_t line, const Scope& scope);

  /// Throws on overflow and division by zero.
  [[nodiscard]] std::int64_t value(Indices indices = {}) const;
  /// Also throws if it is negative, and then calls it `what`.
  [[nodiscard]] std::size_t count(std::string_view what, Indices indices = {}) const;

  [[nodiscard]] bool uses_variables() const;
  [[nodiscard]] std::size_t line() const { return line_; }

 private:
  class Parser;
  enum class Operation : std::uint8_t {
    constant,
    variable,
    add,
    subtract,
    multiply,
    divide,
    remainder,
    min,
    max,
    ceil_div,
  };
  struct Term {
    Operation operation = Operation::constant;
    std::int64_t number = 0;          ///< The constant, or which variable.
    std::size_t left = 0, right = 0;  ///< Earlier terms.
  };

  [[nodiscard]] std::int64_t value_of(const Term& term, Indices indices) const;

  std::string text_;
  std::size_t line_;
  std::vector<Term> terms_;  ///< The last is the whole.
};

}  // namespace fatkernel::load
