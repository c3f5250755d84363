// Reads expressions, and numbers as people write them in C++, Python and YAML.
#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <fmt/core.h>

#include "harness/import/mix_file/expression.hpp"
#include "harness/import/mix_file/line_error.hpp"
#include "harness/import/mix_file/scope.hpp"
#include "harness/model/errors.hpp"
#include "harness/support/text.hpp"

namespace fatkernel::load {
namespace {

struct Literal {
  Value value;
  bool looks_real;  ///< True of 1e6 too, whose value is an integer.
};

int base_of(std::string_view text) {
  if (text.starts_with("0x") || text.starts_with("0X")) return 16;
  return text.starts_with("0b") || text.starts_with("0B") ? 2 : 10;
}

/// Drops each `_` or `'` that stands between two digits.
std::string without_separators(std::string_view text) {
  const auto is_digit_at = [&](std::size_t at) {
    if (at >= text.size()) return false;
    return base_of(text) == 16 ? std::isxdigit(static_cast<unsigned char>(text[at])) != 0
                               : is_digit(text[at]);
  };
  std::string digits;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const bool is_separator = text[at] == '_' || text[at] == '\'';
    if (!is_separator || !is_digit_at(at - 1) || !is_digit_at(at + 1)) digits += text[at];
  }
  return digits;
}

/// The value of a valid real such as 1.5e6, if it is above zero and its exponent leaves no digit
/// behind the point.
std::optional<std::uint64_t> scaled_integer(std::string_view text) {
  constexpr int max_digits = 20;
  const std::size_t e = text.find_first_of("eE");
  if (e == std::string_view::npos) return std::nullopt;
  int zeros = -1;
  std::from_chars(&text[text[e + 1] == '+' ? e + 2 : e + 1], text.end(), zeros);
  std::string digits(text.substr(0, e));
  if (const std::size_t point = digits.find('.'); point != std::string::npos && zeros >= 0) {
    digits.erase(point, 1);
    zeros -= static_cast<int>(digits.size() - point);
  }
  digits.erase(0, digits.find_first_not_of('0'));
  if (digits.empty() || zeros < 0 || zeros > max_digits) return std::nullopt;
  return integer_literal(digits.append(zeros, '0'));
}

std::optional<Real> yaml_constant(std::string_view text) {
  using Limits = std::numeric_limits<float>;
  if (text == ".inf" || text == ".Inf" || text == ".INF") {
    return Real{Limits::infinity(), Limits::infinity()};
  }
  if (text == ".nan" || text == ".NaN" || text == ".NAN") {
    return Real{Limits::quiet_NaN(), Limits::quiet_NaN()};
  }
  return std::nullopt;
}

/// How much of `text`, which starts with a digit or a point, belongs to its first number.
std::size_t literal_length(std::string_view text) {
  std::size_t end = 1;
  for (; end < text.size(); ++end) {
    const unsigned char c = text[end];
    const bool signs_exponent = (c == '+' || c == '-') && base_of(text) == 10 &&
                                (text[end - 1] == 'e' || text[end - 1] == 'E');
    if (std::isalnum(c) == 0 && c != '.' && c != '_' && c != '\'' && !signs_exponent) break;
  }
  return end;
}

/// Throws InputError.
Literal read_literal(std::string_view written) {
  if (const std::optional<Real> constant = yaml_constant(written)) return {*constant, true};
  const std::string plain = without_separators(written);
  if (const auto integer = integer_literal(plain)) return {Integer{*integer}, false};
  if (plain[0] == '0' && std::ranges::all_of(plain, is_digit)) {
    throw InputError("a leading zero may or may not mean octal; remove it");
  }

  std::string_view digits = plain;
  const bool is_single = digits.ends_with('f') || digits.ends_with('F');
  if (is_single) digits.remove_suffix(1);
  Real real;
  const auto [stop, error] = std::from_chars(digits.begin(), digits.end(), real.wide);
  if (stop != digits.end()) {
    throw InputError(fmt::format(
        "{} is not a number of at most 64 bits, such as 16_000, 16e3, 0x3E80 or 2.5", written));
  }
  if (error != std::errc()) throw InputError(fmt::format("{} does not fit in f64", written));
  if (std::from_chars(digits.begin(), digits.end(), real.narrow).ec != std::errc()) {
    real.narrow = real.wide > 1 ? std::numeric_limits<float>::infinity() : 0;
  }
  if (is_single) {
    if (std::isinf(real.narrow)) throw InputError(fmt::format("{} does not fit in f32", written));
    return {Real{real.narrow, real.narrow}, true};
  }
  if (const auto integer = scaled_integer(digits)) return {Integer{*integer}, true};
  return {real, true};
}

constexpr std::size_t max_length = 1000;
constexpr std::size_t max_nesting = 64;

struct Infix {
  std::string_view sign;
  Operation operation;
  int precedence;
};

/// C's precedence. A sign stands before any that it starts with.
constexpr Infix infixes[] = {{"<<", Operation::shift_left, 0}, {">>", Operation::shift_right, 0},
                             {"+", Operation::add, 1},         {"-", Operation::subtract, 1},
                             {"*", Operation::multiply, 2},    {"//", Operation::floor_divide, 2},
                             {"/", Operation::divide, 2},      {"%", Operation::remainder, 2}};

struct NamedFunction {
  std::string_view name;
  Operation operation;
};

constexpr NamedFunction named_functions[] = {
    {"min", Operation::min},   {"max", Operation::max},     {"ceil_div", Operation::ceil_divide},
    {"pow", Operation::power}, {"abs", Operation::abs},     {"floor", Operation::floor},
    {"ceil", Operation::ceil}, {"round", Operation::round}, {"sqrt", Operation::sqrt},
    {"exp", Operation::exp},   {"log", Operation::log},     {"log2", Operation::log2},
    {"sin", Operation::sin},   {"cos", Operation::cos}};

bool is_name_character(unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c >= 0x80; }

bool always_gives_integer(Operation operation) {
  using enum Operation;
  constexpr Operation all[] = {floor_divide, ceil_divide, shift_left, shift_right,
                               floor,        ceil,        round};
  return std::ranges::count(all, operation) > 0;
}

}  // namespace

std::optional<std::uint64_t> integer_literal(std::string_view text) {
  text = text.substr(0, text.find_last_not_of("uUlL") + 1);
  const int base = base_of(text);
  if (base != 10) text.remove_prefix(2);
  if (base == 10 && text.size() > 1 && text[0] == '0') return std::nullopt;
  std::uint64_t value = 0;
  const auto [stop, error] = std::from_chars(text.begin(), text.end(), value, base);
  if (error != std::errc() || stop != text.end()) return std::nullopt;
  return value;
}

bool is_identifier(std::string_view text) {
  return !text.empty() && !is_digit(text[0]) && std::ranges::all_of(text, is_name_character);
}

/// Recursive descent. Each rule appends its terms and returns the index of the last.
class Expression::Parser {
 public:
  Parser(Expression& target, const Scope& scope)
      : target_(target), scope_(scope), rest_(target.text_) {}

  void parse() {
    if (rest_.size() > max_length) refuse(fmt::format("it is over {} bytes long", max_length));
    chain(0);
    if (rest_.starts_with('^')) refuse("a power is written 2 ** 20, or 1 << 20");
    if (!rest_.empty()) refuse_unexpected("an operator");
  }

 private:
  /// Operands joined by operators of at least this precedence.
  std::size_t chain(std::size_t depth, int least = 0) {
    std::size_t left = signed_power(depth);
    while (true) {
      const auto* const infix = std::ranges::find_if(infixes, [&](const Infix& candidate) {
        return candidate.precedence >= least && take(candidate.sign);
      });
      if (infix == std::end(infixes)) return left;
      left = combine(infix->operation, left, chain(depth, infix->precedence + 1));
    }
  }

  /// As in Python, -2 ** 2 is -4 and powers group to the right.
  std::size_t signed_power(std::size_t depth) {
    if (depth > max_nesting) refuse(fmt::format("it is nested more than {} deep", max_nesting));
    if (take("+")) return signed_power(depth + 1);
    if (take("-")) {
      const std::size_t negated = signed_power(depth + 1);
      return combine(Operation::negate, negated, negated);
    }
    const std::size_t base = operand(depth);
    return take("**") ? combine(Operation::power, base, signed_power(depth + 1)) : base;
  }

  std::size_t operand(std::size_t depth) {
    if (take("(")) {
      const std::size_t inner = chain(depth + 1);
      expect(")");
      return inner;
    }
    if (!rest_.empty() && (is_digit(rest_[0]) || rest_[0] == '.')) return literal();
    const std::string word(rest_.begin(), std::ranges::find_if_not(rest_, is_name_character));
    if (word.empty()) refuse_unexpected("a number or a name");
    rest_.remove_prefix(word.size());
    return take("(") ? call(word, depth + 1) : name(word);
  }

  std::size_t literal() {
    const std::string_view written = rest_.substr(0, literal_length(rest_));
    rest_.remove_prefix(written.size());
    try {
      const auto [value, looks_real] = read_literal(written);
      return append({value, 0, 0, std::holds_alternative<Real>(value), looks_real});
    } catch (const InputError& error) {
      refuse(error.what());
    }
  }

  std::size_t call(const std::string& function, std::size_t depth) {
    const auto* const found = std::ranges::find(named_functions, function, &NamedFunction::name);
    if (found == std::end(named_functions)) {
      std::vector<std::string> names;
      for (const NamedFunction& known : named_functions) names.emplace_back(known.name);
      refuse(fmt::format("unknown function \"{}\"{}", function, did_you_mean(function, names)));
    }
    const Operation operation = found->operation;
    std::size_t result = chain(depth);
    if (is_unary(operation)) {
      result = combine(operation, result, result);
    } else {
      expect(",");
      do {
        result = combine(operation, result, chain(depth));
      } while ((operation == Operation::min || operation == Operation::max) && take(","));
    }
    expect(")");
    return result;
  }

  std::size_t name(const std::string& word) {
    const auto variable = std::ranges::find(scope_.variables, word);
    if (variable != scope_.variables.end()) {
      return append({Variable{static_cast<std::size_t>(variable - scope_.variables.begin())}});
    }
    if (scope_.truth_of(word)) refuse(fmt::format("{} is a bool, not a number", word));
    if (const auto found = scope_.params.find(word); found != scope_.params.end()) {
      const Param& param = found->second;
      const Value* const value = std::get_if<Value>(&param.as_integer);
      return append({&param, 0, 0, value != nullptr && std::holds_alternative<Real>(*value),
                     param.expression->looks_real()});
    }
    if (scope_.buffers.contains(word)) {
      refuse(
          fmt::format("{0} is a buffer, not a number; a part of it is "
                      "{{buffer: {0}, offset: ..., size: ...}}",
                      word));
    }
    refuse(fmt::format("unknown name \"{}\"{}", word, did_you_mean(word, scope_.number_names())));
  }

  std::size_t combine(Operation operation, std::size_t left, std::size_t right) {
    if (always_gives_integer(operation)) return append({operation, left, right});
    const Term& a = target_.terms_[left];
    const Term& b = target_.terms_[right];
    const bool gives_real = operation >= Operation::sqrt;
    return append({operation, left, right, gives_real || a.is_real || b.is_real,
                   gives_real || a.looks_real || b.looks_real});
  }

  std::size_t append(const Term& term) {
    target_.terms_.push_back(term);
    return target_.terms_.size() - 1;
  }

  /// Skips spaces, and then takes the sign if it comes next.
  bool take(std::string_view sign) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\n"), rest_.size()));
    if (!rest_.starts_with(sign)) return false;
    rest_.remove_prefix(sign.size());
    return true;
  }

  void expect(std::string_view sign) {
    if (!take(sign)) refuse_unexpected(in_quotes(sign));
  }

  [[noreturn]] void refuse_unexpected(std::string_view wanted) const {
    refuse(fmt::format("expected {} at {}", wanted, rest_.empty() ? "the end" : in_quotes(rest_)));
  }

  [[noreturn]] void refuse(const std::string& cause) const {
    fail(target_.line_, "in {}: {}", in_quotes(target_.text_), cause);
  }

  Expression& target_;
  const Scope& scope_;
  std::string_view rest_;
};

Expression::Expression(std::string text, std::size_t line, const Scope& scope)
    : text_(std::move(text)), line_(line) {
  Parser(*this, scope).parse();
}

}  // namespace fatkernel::load
