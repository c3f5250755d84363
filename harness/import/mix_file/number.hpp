// A value that becomes an element: a scalar argument, an initial value, or what a fill writes.
// Everything here throws LineError.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <variant>

#include "harness/import/mix_file/expression.hpp"
#include "harness/import/mix_file/scope.hpp"
#include "harness/import/mix_file/yaml_node.hpp"
#include "harness/model/element.hpp"

namespace fatkernel::load {

/// Which values of an integer type are allowed.
enum class Fit : std::uint8_t {
  exact,
  either_sign,
  untyped,  ///< Either sign, but nothing that looks real, since the parameter may be a float.
  boolean,
};

constexpr Wanted wanted_for(ElementType type) {
  return is_float(type) ? Wanted::real : Wanted::integer;
}

/// An expression, true or false.
class Number {
 public:
  Number(const Node& node, const Scope& scope);
  /// Nothing where the constructor would throw.
  static std::optional<Number> try_read(const Node& node, const Scope& scope);

  /// Throws if it does not fit. A floating-point type rounds it, but never to an infinity.
  [[nodiscard]] std::uint64_t bits(ElementType type, Indices indices = {},
                                   Fit fit = Fit::exact) const;
  /// Throws if it has no value for any type.
  void require_value(Indices indices) const;

  /// Null for true and false.
  [[nodiscard]] const Expression* expression() const { return std::get_if<Expression>(&value_); }
  [[nodiscard]] bool is_boolean() const { return std::holds_alternative<bool>(value_); }

 private:
  [[nodiscard]] std::uint64_t real_bits(Real real, ElementType type) const;
  [[nodiscard]] std::uint64_t integer_bits(const Value& value, ElementType type, Fit fit) const;

  std::size_t line_;
  std::variant<bool, Expression> value_;
};

}  // namespace fatkernel::load
