#include "harness/import/mix_file/expression.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include <fmt/format.h>

#include "harness/import/mix_file/line_error.hpp"
#include "harness/import/mix_file/scope.hpp"
#include "harness/model/errors.hpp"

namespace fatkernel::load {
namespace {

Real rounded(double value) { return {value, static_cast<float>(value)}; }

std::optional<Integer> within_64_bits(Integer value) {
  const bool fits = value >= std::numeric_limits<std::int64_t>::min() && value < Integer{1} << 64;
  return fits ? std::optional(value) : std::nullopt;
}

std::optional<Integer> checked_product(Integer a, Integer b) {
  Integer product = 0;
  return __builtin_mul_overflow(a, b, &product) ? std::nullopt : within_64_bits(product);
}

/// `factor` times `base` to the power of `exponent`.
std::optional<Integer> times_power(Integer factor, Integer base, Integer exponent) {
  // Past 64 steps, the product has either overflowed or only alternates.
  if (exponent > 66) exponent = 66 + (exponent % 2);
  std::optional<Integer> product = factor;
  for (; product && exponent > 0; --exponent) product = checked_product(*product, base);
  return product;
}

/// Whether integers give an integer.
bool stays_whole(Operation operation, Integer a, Integer b, Wanted wanted) {
  if (operation == Operation::divide) return wanted == Wanted::integer || a % b == 0;
  return operation == Operation::power ? b >= 0 : operation < Operation::sqrt;
}

/// Nothing on overflow.
std::optional<Integer> on_integers(Operation operation, Integer a, Integer b) {
  switch (operation) {
    case Operation::add:
      return within_64_bits(a + b);
    case Operation::subtract:
      return within_64_bits(a - b);
    case Operation::multiply:
      return checked_product(a, b);
    case Operation::divide:
      return within_64_bits(a / b);
    case Operation::floor_divide:
      return within_64_bits((a / b) - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0));
    case Operation::ceil_divide:
      return within_64_bits((a / b) + (a % b != 0 && (a < 0) == (b < 0) ? 1 : 0));
    case Operation::remainder:
      return a % b;
    case Operation::shift_left:
      return times_power(a, 2, b);
    case Operation::shift_right:
      return a >> std::min<Integer>(b, 64);
    case Operation::power:
      return times_power(1, a, b);
    case Operation::min:
      return std::min(a, b);
    case Operation::max:
      return std::max(a, b);
    case Operation::negate:
      return within_64_bits(-a);
    case Operation::abs:
      return a < 0 ? -a : a;
    default:  // An integer is already rounded.
      return a;
  }
}

double on_reals(Operation operation, double a, double b) {
  switch (operation) {
    case Operation::add:
      return a + b;
    case Operation::subtract:
      return a - b;
    case Operation::multiply:
      return a * b;
    case Operation::divide:
      return a / b;
    case Operation::floor_divide:
      return std::floor(a / b);
    case Operation::ceil_divide:
      return std::ceil(a / b);
    case Operation::remainder:
      return std::fmod(a, b);
    case Operation::shift_left:
      return a * std::exp2(b);
    case Operation::shift_right:
      return std::floor(a / std::exp2(b));
    case Operation::power:
      return std::pow(a, b);
    case Operation::min:
      return std::min(a, b);
    case Operation::max:
      return std::max(a, b);
    case Operation::negate:
      return -a;
    case Operation::abs:
      return std::abs(a);
    case Operation::floor:
      return std::floor(a);
    case Operation::ceil:
      return std::ceil(a);
    case Operation::round:
      return std::round(a);
    case Operation::sqrt:
      return std::sqrt(a);
    case Operation::exp:
      return std::exp(a);
    case Operation::log:
      return std::log(a);
    case Operation::log2:
      return std::log2(a);
    case Operation::sin:
      return std::sin(a);
    default:
      return std::cos(a);
  }
}

void require_defined(Operation operation, const Value& left, const Value& right) {
  const double a = real_of(left).wide;
  const double b = real_of(right).wide;
  const bool divides = operation >= Operation::divide && operation <= Operation::remainder;
  if ((divides && b == 0) || (operation == Operation::power && a == 0 && b < 0)) {
    throw InputError("division by zero");
  }
  if ((operation == Operation::shift_left || operation == Operation::shift_right) &&
      (!integer_of(left) || integer_of(right).value_or(-1) < 0)) {
    throw InputError(fmt::format("{} cannot be shifted by {} bits", text_of(left), text_of(right)));
  }
  if ((operation == Operation::sqrt && a < 0) ||
      ((operation == Operation::log || operation == Operation::log2) && a <= 0)) {
    throw InputError(fmt::format("{} has no {}", text_of(left),
                                 operation == Operation::sqrt ? "square root" : "logarithm"));
  }
}

/// A unary operation ignores `right`. Throws InputError on overflow, on division by zero and
/// outside a function's domain.
Value apply(Operation operation, const Value& left, const Value& right, Wanted wanted) {
  const Value& second = is_unary(operation) ? left : right;
  require_defined(operation, left, second);
  const Integer* const i = std::get_if<Integer>(&left);
  const Integer* const j = std::get_if<Integer>(&second);
  if (i != nullptr && j != nullptr && stays_whole(operation, *i, *j, wanted)) {
    if (const std::optional<Integer> exact = on_integers(operation, *i, *j)) return *exact;
    if (wanted == Wanted::integer) throw InputError("the result overflows 64 bits");
  }
  const Real a = real_of(left);
  const Real b = real_of(second);
  if (operation == Operation::negate) return std::isnan(a.wide) ? a : Real{-a.wide, -a.narrow};
  const Real result = rounded(on_reals(operation, a.wide, b.wide));
  if (std::isfinite(a.wide) && std::isfinite(b.wide) && !std::isfinite(result.wide)) {
    throw InputError(std::isnan(result.wide) ? "the result is not a real number"
                                             : "the result overflows f64");
  }
  return result;
}

Value whole_if_possible(const Value& value) {
  const std::optional<Integer> whole = integer_of(value);
  return whole ? *whole : value;
}

}  // namespace

Real real_of(const Value& value) {
  const Integer* const integer = std::get_if<Integer>(&value);
  if (integer == nullptr) return std::get<Real>(value);
  return {static_cast<double>(*integer), static_cast<float>(*integer)};
}

std::optional<Integer> integer_of(const Value& value) {
  const Real* const real = std::get_if<Real>(&value);
  if (real == nullptr) return std::get<Integer>(value);
  const bool is_whole = std::abs(real->wide) <= 0x1p53 && std::trunc(real->wide) == real->wide;
  return is_whole ? std::optional(static_cast<Integer>(real->wide)) : std::nullopt;
}

std::string text_of(const Value& value) {
  const Real* const real = std::get_if<Real>(&value);
  return real == nullptr ? fmt::format("{}", std::get<Integer>(value))
                         : fmt::format("{}", real->wide);
}

Value Expression::evaluate(Wanted wanted, Indices indices) const {
  try {
    return value_of(terms_.back(), wanted, indices);
  } catch (const InputError& error) {
    fail(line_, "in {}: {}", in_quotes(text_), error.what());
  }
}

std::int64_t Expression::value(Indices indices) const {
  const Value result = evaluate(Wanted::integer, indices);
  const Integer* const whole = std::get_if<Integer>(&result);
  if (whole != nullptr && *whole <= std::numeric_limits<std::int64_t>::max()) {
    return static_cast<std::int64_t>(*whole);
  }
  const bool has_fraction = std::abs(real_of(result).wide) < 0x1p53;
  fail(line_, "in {}: {} {}", in_quotes(text_), text_of(result),
       has_fraction ? "is not an integer; round it with floor, ceil or round"
                    : "overflows a signed 64-bit integer, or is too great to be exact");
}

std::size_t Expression::count(std::string_view what, Indices indices) const {
  const std::int64_t result = value(indices);
  if (result < 0) fail(line_, "{} cannot be negative, but is {}", what, result);
  return result;
}

Inputs Expression::inputs(Wanted wanted) const {
  Inputs all;
  add_inputs(terms_.back(), wanted, all);
  return all;
}

std::pair<Wanted, Wanted> Expression::wants_of(const Term& term, Wanted wanted) const {
  const Operation operation = std::get<Operation>(term.content);
  if (terms_[term.left].is_real || terms_[term.right].is_real || operation >= Operation::floor) {
    return {Wanted::real, Wanted::real};
  }
  switch (operation) {
    case Operation::ceil_divide:
    case Operation::remainder:
    case Operation::shift_left:
    case Operation::shift_right:
      return {Wanted::integer, Wanted::integer};
    case Operation::power:
      return {wanted, Wanted::real};
    default:
      return {wanted, wanted};
  }
}

Value Expression::value_of(const Term& term, Wanted wanted, Indices indices) const {
  Value result;
  if (const auto* const literal = std::get_if<Value>(&term.content)) {
    result = *literal;
  } else if (const auto* const variable = std::get_if<Variable>(&term.content)) {
    result = Integer{indices[variable->place]};
  } else if (const auto* const param = std::get_if<const Param*>(&term.content)) {
    const Param::Outcome& outcome = (*param)->as(wanted);
    if (const auto* const cause = std::get_if<std::string>(&outcome)) throw InputError(*cause);
    result = std::get<Value>(outcome);
  } else {
    const Operation operation = std::get<Operation>(term.content);
    const auto [of_left, of_right] = wants_of(term, wanted);
    const Value left = value_of(terms_[term.left], of_left, indices);
    const Value right =
        is_unary(operation) ? left : value_of(terms_[term.right], of_right, indices);
    result = apply(operation, left, right, term.is_real ? Wanted::real : wanted);
  }
  return wanted == Wanted::integer ? whole_if_possible(result) : result;
}

void Expression::add_inputs(const Term& term, Wanted wanted, Inputs& inputs) const {
  if (const auto* const literal = std::get_if<Value>(&term.content)) {
    inputs.literals.push_back(*literal);
  } else if (const auto* const variable = std::get_if<Variable>(&term.content)) {
    inputs.variables.push_back(variable->place);
  } else if (const auto* const param = std::get_if<const Param*>(&term.content)) {
    inputs.params.emplace_back(*param, wanted);
  } else {
    const auto [of_left, of_right] = wants_of(term, wanted);
    add_inputs(terms_[term.left], of_left, inputs);
    if (term.right != term.left) add_inputs(terms_[term.right], of_right, inputs);
  }
}

}  // namespace fatkernel::load
