// Arithmetic on a mix file's numbers, params and repeat variables. An expression is parsed once,
// and its value depends on whether its place wants an integer or a real. Everything here throws
// LineError.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

namespace fatkernel::load {

/// From -2^63 to 2^64 - 1, which covers every integer type.
__extension__ using Integer = __int128;

/// Rounded once to each precision, since rounding a literal twice can miss the nearest float.
struct Real {
  double wide = 0;
  float narrow = 0;
};

using Value = std::variant<Integer, Real>;

/// What the place of an expression takes. Dividing integers truncates only for an integer.
enum class Wanted : std::uint8_t { integer, real };

enum class Operation : std::uint8_t {
  add,
  subtract,
  multiply,
  divide,
  floor_divide,
  ceil_divide,
  remainder,
  shift_left,
  shift_right,
  power,
  min,
  max,
  // The rest have one operand.
  negate,
  abs,
  floor,
  ceil,
  round,
  sqrt,
  exp,
  log,
  log2,
  sin,
  cos,
};

constexpr bool is_unary(Operation operation) { return operation >= Operation::negate; }

Real real_of(const Value& value);
/// Nothing for a real that has a fraction, or is too great to be exact.
std::optional<Integer> integer_of(const Value& value);
std::string text_of(const Value& value);

struct Param;
struct Scope;

/// The values of Scope::variables.
using Indices = std::span<const std::int64_t>;

/// Letters of any alphabet, digits and underscores, with no digit first.
bool is_identifier(std::string_view text);

/// The value of a decimal, hexadecimal or binary literal, which may have a C suffix. Nothing if the
/// text is no such literal, needs more than 64 bits, or has a leading zero and so may be meant as
/// octal.
std::optional<std::uint64_t> integer_literal(std::string_view text);

/// What an expression is computed from.
struct Inputs {
  std::vector<std::pair<const Param*, Wanted>> params{};
  std::vector<std::size_t> variables{};  ///< Places in Scope::variables.
  std::vector<Value> literals{};
};

class Expression {
 public:
  /// The scope's params must outlive it.
  Expression(std::string text, std::size_t line, const Scope& scope);

  /// Throws on overflow and division by zero. Where an integer is wanted, the result is a real only
  /// if it is not whole.
  [[nodiscard]] Value evaluate(Wanted wanted, Indices indices = {}) const;
  /// Also throws unless it is a signed 64-bit integer.
  [[nodiscard]] std::int64_t value(Indices indices = {}) const;
  /// Also throws if it is negative, and then calls it `what`.
  [[nodiscard]] std::size_t count(std::string_view what, Indices indices = {}) const;

  [[nodiscard]] Inputs inputs(Wanted wanted) const;
  /// Whether it is one literal or one name.
  [[nodiscard]] bool is_bare() const { return terms_.size() == 1; }
  /// Whether it is written with a point or an exponent, here or in a param.
  [[nodiscard]] bool looks_real() const { return terms_.back().looks_real; }
  [[nodiscard]] const std::string& text() const { return text_; }
  [[nodiscard]] std::size_t line() const { return line_; }

 private:
  class Parser;
  struct Variable {
    std::size_t place;
  };
  struct Term {
    std::variant<Value, Variable, const Param*, Operation> content;
    std::size_t left = 0, right = 0;  ///< Earlier terms, and the same one for a unary operation.
    bool is_real = false;             ///< Whether it may have a fraction even among integers.
    bool looks_real = false;
  };

  /// What an operation wants of its left and right operands.
  [[nodiscard]] std::pair<Wanted, Wanted> wants_of(const Term& term, Wanted wanted) const;
  [[nodiscard]] Value value_of(const Term& term, Wanted wanted, Indices indices) const;
  void add_inputs(const Term& term, Wanted wanted, Inputs& inputs) const;

  std::string text_;
  std::size_t line_;
  std::vector<Term> terms_;  ///< The last is the whole.
};

}  // namespace fatkernel::load
