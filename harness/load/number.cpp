#include "harness/load/number.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>
#include <utility>

#include "harness/load/line_error.hpp"
#include "harness/load/nearest.hpp"

namespace fatkernel::load {
namespace {

bool is_one_of(std::string_view text, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, text) != words.end();
}

bool is_true(std::string_view text) { return is_one_of(text, {"true", "True", "TRUE"}); }
bool is_false(std::string_view text) { return is_one_of(text, {"false", "False", "FALSE"}); }

/// The text of a param that is no expression, for `rate` or `-rate`. Any other text stays.
std::string with_param_replaced(const std::string& text, const Scope& scope) {
  const bool is_negated = text.starts_with('-');
  const auto param = scope.params.find(text.substr(is_negated ? 1 : 0));
  if (param == scope.params.end()) return text;
  const auto* const value = std::get_if<std::string>(&param->second);
  if (value == nullptr) return text;
  if (!is_negated) return *value;
  if (is_true(*value) || is_false(*value)) return text;
  if (value->starts_with('-')) return value->substr(1);
  return fmt::format("-{}", value->substr(value->starts_with('+') ? 1 : 0));
}

void add_param(Scope& scope, const Node& param) {
  const Number number(param, scope);
  if (const Expression* const expression = number.expression()) {
    scope.params.emplace(param.key, expression->value());
  } else {
    scope.params.emplace(param.key, number.text());
  }
}

}  // namespace

Number::Number(const Node& node, const Scope& scope)
    : text_(with_param_replaced(node.scalar(), scope)), line_(node.line) {
  const std::optional<std::uint64_t> integer = integer_literal(text_);
  if (is_true(text_) || is_false(text_)) {
    value_ = is_true(text_);
  } else if (integer && !std::in_range<std::int64_t>(*integer)) {
    value_ = *integer;
  } else if (const std::optional<Real> real = real_literal()) {
    value_ = *real;
  } else {
    value_ = Expression(text_, line_, scope);
  }
}

std::optional<Number> Number::try_read(const Node& node, const Scope& scope) {
  try {
    return Number(node, scope);
  } catch (const LineError&) {
    return std::nullopt;
  }
}

std::optional<Number::Real> Number::real_literal() const {
  std::string_view digits = text_;
  const float sign = digits.starts_with('-') ? -1 : 1;
  if (digits.starts_with('-') || digits.starts_with('+')) digits.remove_prefix(1);
  const auto exactly = [](float value) { return Real{value, value}; };
  if (is_one_of(digits, {".inf", ".Inf", ".INF"})) {
    return exactly(sign * std::numeric_limits<float>::infinity());
  }
  if (is_one_of(digits, {".nan", ".NaN", ".NAN"})) {
    return exactly(std::numeric_limits<float>::quiet_NaN());
  }
  // An integer is left to expressions, unless it has too many digits for them.
  const bool is_integer = digits.find_first_not_of("0123456789") == std::string_view::npos;
  if (is_integer && (digits.starts_with('0') || integer_literal(digits))) return std::nullopt;
  if (digits.find_first_of(".0123456789") != 0) return std::nullopt;
  const bool is_single = digits.ends_with('f') || digits.ends_with('F');
  if (is_single) digits.remove_suffix(1);

  Real real;
  const auto [stop, error] = std::from_chars(digits.begin(), digits.end(), real.wide);
  if (stop != digits.end()) return std::nullopt;
  if (error != std::errc()) fail(line_, "{} does not fit in f64", in_quotes(text_));
  if (std::from_chars(digits.begin(), digits.end(), real.narrow).ec != std::errc()) {
    real.narrow = real.wide > 1 ? std::numeric_limits<float>::infinity() : 0;
  }
  if (is_single && std::isinf(real.narrow)) fail(line_, "{} does not fit in f32", text_);
  return Real{sign * (is_single ? real.narrow : real.wide), sign * real.narrow};
}

std::uint64_t Number::bits(ElementType type, Indices indices, Fit fit) const {
  if (const Expression* const whole = expression()) {
    return integer_bits(whole->value(indices), type, fit);
  }
  if (const auto* const great = std::get_if<std::uint64_t>(&value_)) {
    return integer_bits(*great, type, fit);
  }
  const std::string_view wanted = fit == Fit::boolean ? "bool" : name_of(type);
  if (is_boolean()) {
    if (size_of(type) != 1) fail(line_, "{} is a bool, but {} is wanted", text_, wanted);
    return std::get<bool>(value_) ? 1 : 0;
  }
  if (!is_float(type)) {
    fail(line_, "{} does not fit in {}: it is not a 64-bit integer in plain digits{}", text_,
         wanted, fit == Fit::either_sign ? "; for a float, state its type, as in {f32: 2.5}" : "");
  }
  return real_bits(std::get<Real>(value_), type);
}

std::uint64_t Number::real_bits(Real real, ElementType type) const {
  const std::uint64_t result = float_bits(type, type == ElementType::f32 ? real.narrow : real.wide);
  if (std::isfinite(real.wide) && !std::isfinite(value_of(type, result))) {
    fail(line_, "{} does not fit in {}", real.wide, name_of(type));
  }
  return result;
}

template <class Integer>
std::uint64_t Number::integer_bits(Integer value, ElementType type, Fit fit) const {
  if (is_float(type)) {
    return real_bits({static_cast<double>(value), static_cast<float>(value)}, type);
  }
  const std::uint64_t mask = ~std::uint64_t{0} >> (64 - (8 * size_of(type)));
  std::int64_t least = is_unsigned(type) ? 0 : -static_cast<std::int64_t>(mask / 2) - 1;
  std::uint64_t most = is_unsigned(type) || fit == Fit::either_sign ? mask : mask / 2;
  if (fit == Fit::boolean) {
    least = 0;
    most = 1;
  }
  if (std::cmp_less(value, least) || std::cmp_greater(value, most)) {
    fail(line_, "{} does not fit in {}, which holds {} to {}", value,
         fit == Fit::boolean ? "bool" : name_of(type), least, most);
  }
  return static_cast<std::uint64_t>(value) & mask;
}

void require_free_name(const std::string& name, std::size_t line, const Scope& scope) {
  if (!is_identifier(name)) {
    fail(line, "{} cannot be used in expressions: a name has letters, digits and underscores{}",
         in_quotes(name), name.find(':') == std::string::npos ? "" : colon_hint);
  }
  if (is_true(name) || is_false(name) || is_one_of(name, {"null", "random", "iota"})) {
    fail(line, "{} has a meaning of its own; choose another name", in_quotes(name));
  }
  if (scope.has_number(name)) {
    fail(line, "{} is already a param or a repeat variable; choose another name", in_quotes(name));
  }
}

Scope read_params(const Node& params, const std::map<std::string, std::string>& settings) {
  for (const auto& [name, value] : settings) {
    if (std::ranges::count(params.fields(), name, &Node::key) > 0) continue;
    std::vector<std::string> known;
    for (const Node& param : params.fields()) known.push_back(param.key);
    fail(params.line, "cannot set {}: the file has no such param{}", in_quotes(name),
         did_you_mean(name, known));
  }
  Scope scope;
  for (const Node& param : params.fields()) {
    require_free_name(param.key, param.line, scope);
    const auto setting = settings.find(param.key);
    if (setting == settings.end()) {
      add_param(scope, param);
      continue;
    }
    try {
      add_param(scope, {Node::Kind::scalar, param.line, param.key, setting->second});
    } catch (const LineError& error) {
      fail(param.line, "cannot set {}: {}", in_quotes(param.key), error.what());
    }
  }
  return scope;
}

}  // namespace fatkernel::load
