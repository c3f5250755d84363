#include "harness/import/mix_file/number.hpp"

#include <cmath>
#include <tuple>

#include <fmt/format.h>

#include "harness/import/mix_file/line_error.hpp"

namespace fatkernel::load {

Number::Number(const Node& node, const Scope& scope) : line_(node.line) {
  if (const std::optional<bool> truth = scope.truth_of(node.scalar())) {
    value_ = *truth;
  } else {
    value_.emplace<Expression>(node.text, line_, scope);
  }
}

std::optional<Number> Number::try_read(const Node& node, const Scope& scope) {
  try {
    return Number(node, scope);
  } catch (const LineError&) {
    return std::nullopt;
  }
}

std::uint64_t Number::bits(ElementType type, Indices indices, Fit fit) const {
  if (const bool* const truth = std::get_if<bool>(&value_)) {
    if (size_of(type) != 1) fail(line_, "{} is a bool, but {} is wanted", *truth, name_of(type));
    return *truth ? 1 : 0;
  }
  if (fit == Fit::untyped && expression()->looks_real()) {
    fail(line_, "the PTX does not show if {0} is a float; state its type, as in {{f{1}: {0}}}",
         expression()->text(), 8 * size_of(type));
  }
  const Value value = expression()->evaluate(wanted_for(type), indices);
  return is_float(type) ? real_bits(real_of(value), type) : integer_bits(value, type, fit);
}

void Number::require_value(Indices indices) const {
  if (is_boolean()) return;
  try {
    std::ignore = expression()->evaluate(Wanted::real, indices);
  } catch (const LineError&) {
    std::ignore = expression()->evaluate(Wanted::integer, indices);
  }
}

std::uint64_t Number::real_bits(Real real, ElementType type) const {
  const std::uint64_t result = float_bits(type, type == ElementType::f32 ? real.narrow : real.wide);
  if (std::isfinite(real.wide) && !std::isfinite(value_of(type, result))) {
    fail(line_, "{} does not fit in {}", real.wide, name_of(type));
  }
  return result;
}

std::uint64_t Number::integer_bits(const Value& value, ElementType type, Fit fit) const {
  const std::uint64_t mask = ~std::uint64_t{0} >> (64 - (8 * size_of(type)));
  const bool has_either_sign = fit == Fit::either_sign || fit == Fit::untyped;
  Integer least = is_unsigned(type) ? 0 : -Integer{mask / 2} - 1;
  Integer most = is_unsigned(type) || has_either_sign ? mask : mask / 2;
  if (fit == Fit::boolean) {
    least = 0;
    most = 1;
  }
  const Integer* const whole = std::get_if<Integer>(&value);
  if (whole == nullptr || *whole < least || *whole > most) {
    fail(line_, "{} does not fit in {}, which holds the integers from {} to {}{}", text_of(value),
         fit == Fit::boolean ? "bool" : name_of(type), least, most,
         whole == nullptr && has_either_sign ? "; for a float, state its type, as in {f32: 2.5}"
                                             : "");
  }
  return static_cast<std::uint64_t>(*whole) & mask;
}

}  // namespace fatkernel::load
