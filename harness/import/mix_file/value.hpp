// The values of a mix file's expressions, and checked arithmetic on them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>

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

/// A unary operation ignores `right`. Throws InputError on overflow, on division by zero and
/// outside a function's domain.
Value apply(Operation operation, const Value& left, const Value& right, Wanted wanted);

}  // namespace fatkernel::load
