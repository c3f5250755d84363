#include "harness/import/mix_file/expression.hpp"

#include <cmath>
#include <limits>

#include "harness/import/mix_file/line_error.hpp"
#include "harness/import/mix_file/scope.hpp"

namespace fatkernel::load {
namespace {

Value whole_if_possible(const Value& value) {
  const std::optional<Integer> whole = integer_of(value);
  return whole ? *whole : value;
}

}  // namespace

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
