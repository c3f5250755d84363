// A value that becomes an element: a scalar argument, an initial value, or what a fill writes.
// Everything here throws LineError.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <variant>

#include "harness/load/expression.hpp"
#include "harness/load/yaml_node.hpp"
#include "harness/model/element.hpp"

namespace fatkernel::load {

/// Which values of an integer type are allowed.
enum class Fit : std::uint8_t { exact, either_sign, boolean };

/// An expression, a real number, an integer too great for expressions, true or false.
class Number {
 public:
  Number(const Node& node, const Scope& scope);
  /// Nothing where the constructor would throw.
  static std::optional<Number> try_read(const Node& node, const Scope& scope);

  /// Throws if it does not fit. A floating-point type rounds it, but never to an infinity.
  [[nodiscard]] std::uint64_t bits(ElementType type, Indices indices = {},
                                   Fit fit = Fit::exact) const;

  /// Null unless it is one.
  [[nodiscard]] const Expression* expression() const { return std::get_if<Expression>(&value_); }
  [[nodiscard]] bool is_boolean() const { return std::holds_alternative<bool>(value_); }
  /// As written, or for a param that is no expression, as that was written.
  [[nodiscard]] const std::string& text() const { return text_; }
  [[nodiscard]] std::size_t line() const { return line_; }

 private:
  /// Rounded once to each precision, since rounding twice can miss the nearest float.
  struct Real {
    double wide = 0;
    float narrow = 0;
  };

  [[nodiscard]] std::optional<Real> real_literal() const;
  [[nodiscard]] std::uint64_t real_bits(Real real, ElementType type) const;
  template <class Integer>
  [[nodiscard]] std::uint64_t integer_bits(Integer value, ElementType type, Fit fit) const;

  std::string text_;
  std::size_t line_;
  std::variant<bool, std::uint64_t, Real, Expression> value_;
};

/// Throws unless a new param or repeat variable may have this name.
void require_free_name(const std::string& name, std::size_t line, const Scope& scope);

/// A scope that holds the file's `params`, with `settings` in place of their values.
Scope read_params(const Node& params, const std::map<std::string, std::string>& settings);

}  // namespace fatkernel::load
