#include "harness/load/expression.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <limits>
#include <utility>

#include "harness/load/line_error.hpp"
#include "harness/load/nearest.hpp"
#include "harness/model/characters.hpp"

namespace fatkernel::load {
namespace {

constexpr std::size_t max_length = 1000;
constexpr std::size_t max_nesting = 64;
constexpr std::int64_t lowest = std::numeric_limits<std::int64_t>::min();

bool is_name_character(unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c >= 0x80; }

}  // namespace

bool Scope::has_number(const std::string& name) const {
  return params.contains(name) || std::ranges::find(variables, name) != variables.end();
}

std::vector<std::string> Scope::number_names() const {
  std::vector<std::string> names = variables;
  for (const auto& param : params) names.push_back(param.first);
  return names;
}

std::vector<std::string> Scope::buffer_names() const {
  std::vector<std::string> names;
  names.reserve(buffers.size());
  for (const auto& buffer : buffers) names.push_back(buffer.first);
  return names;
}

bool is_identifier(std::string_view text) {
  return !text.empty() && !is_digit(text[0]) && std::ranges::all_of(text, is_name_character);
}

std::optional<std::uint64_t> integer_literal(std::string_view text) {
  text = text.substr(0, text.find_last_not_of("uUlL") + 1);
  const bool is_hex = text.starts_with("0x") || text.starts_with("0X");
  if (is_hex) text.remove_prefix(2);
  if (!is_hex && text.size() > 1 && text[0] == '0') return std::nullopt;
  std::uint64_t value = 0;
  const auto [stop, error] = std::from_chars(text.begin(), text.end(), value, is_hex ? 16 : 10);
  if (error != std::errc() || stop != text.end()) return std::nullopt;
  return value;
}

/// Recursive descent. Each rule appends its terms and returns the index of the last.
class Expression::Parser {
 public:
  Parser(Expression& target, const Scope& scope)
      : target_(target), scope_(scope), rest_(target.text_) {}

  void parse() {
    if (rest_.size() > max_length) refuse(fmt::format("it is over {} bytes long", max_length));
    sum(0);
    if (!rest_.empty()) refuse_unexpected("an operator");
  }

 private:
  std::size_t sum(std::size_t depth) {
    std::size_t left = product(depth);
    while (const char sign = take_any("+-")) {
      left = append({sign == '+' ? Operation::add : Operation::subtract, 0, left, product(depth)});
    }
    return left;
  }

  std::size_t product(std::size_t depth) {
    std::size_t left = factor(depth);
    while (const char sign = take_any("*/%")) {
      const Operation division = sign == '/' ? Operation::divide : Operation::remainder;
      left = append({sign == '*' ? Operation::multiply : division, 0, left, factor(depth)});
    }
    return left;
  }

  std::size_t factor(std::size_t depth) {
    if (depth > max_nesting) refuse(fmt::format("it is nested more than {} deep", max_nesting));
    if (take_any("+")) return factor(depth + 1);
    if (take_any("-")) return negation(depth + 1);
    if (take_any("(")) {
      const std::size_t inner = sum(depth + 1);
      expect(")");
      return inner;
    }
    const std::string word(next_word());
    if (word.empty()) refuse_unexpected("a number or a name");
    rest_.remove_prefix(word.size());
    if (is_digit(word[0]) || word[0] == '.') return literal(word);
    return take_any("(") ? call(word, depth + 1) : name(word);
  }

  std::size_t negation(std::size_t depth) {
    // The lowest integer is the only one whose digits do not fit by themselves.
    const std::string_view word = next_word();
    if (integer_literal(word) == static_cast<std::uint64_t>(lowest)) {
      rest_.remove_prefix(word.size());
      return append({Operation::constant, lowest});
    }
    const std::size_t zero = append({Operation::constant, 0});
    return append({Operation::subtract, 0, zero, factor(depth)});
  }

  std::size_t literal(const std::string& word) {
    const std::optional<std::uint64_t> value = integer_literal(word);
    if (value && std::in_range<std::int64_t>(*value)) {
      return append({Operation::constant, static_cast<std::int64_t>(*value)});
    }
    if (!value && !std::ranges::all_of(word, is_digit)) {
      refuse(fmt::format("{} is not an integer, and expressions take only those, in plain digits",
                         word));
    }
    if (!value && word[0] == '0') refuse("a leading zero may or may not mean octal; remove it");
    refuse(fmt::format("{} overflows a signed 64-bit integer", word));
  }

  std::size_t call(const std::string& function, std::size_t depth) {
    const std::vector<std::string> names = {"min", "max", "ceil_div"};
    constexpr Operation operations[] = {Operation::min, Operation::max, Operation::ceil_div};
    const auto found = std::ranges::find(names, function);
    if (found == names.end()) {
      refuse(fmt::format("unknown function \"{}\"{}", function, did_you_mean(function, names)));
    }
    const Operation operation = operations[found - names.begin()];
    std::size_t left = sum(depth);
    expect(",");
    do {
      left = append({operation, 0, left, sum(depth)});
    } while (operation != Operation::ceil_div && take_any(","));
    expect(")");
    return left;
  }

  std::size_t name(const std::string& word) {
    const auto variable = std::ranges::find(scope_.variables, word);
    if (variable != scope_.variables.end()) {
      return append({Operation::variable, variable - scope_.variables.begin()});
    }
    if (const auto param = scope_.params.find(word); param != scope_.params.end()) {
      if (const auto* const text = std::get_if<std::string>(&param->second)) {
        refuse(fmt::format("{} is {}, and expressions take only 64-bit integers, in plain digits",
                           word, *text));
      }
      return append({Operation::constant, std::get<std::int64_t>(param->second)});
    }
    if (scope_.buffers.contains(word)) {
      refuse(
          fmt::format("{0} is a buffer, not a number; a part of it is "
                      "{{buffer: {0}, offset: ..., size: ...}}",
                      word));
    }
    refuse(fmt::format("unknown name \"{}\"{}", word, did_you_mean(word, scope_.number_names())));
  }

  std::size_t append(const Term& term) {
    target_.terms_.push_back(term);
    return target_.terms_.size() - 1;
  }

  void skip_spaces() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\n"), rest_.size()));
  }

  /// A name or a number, which stays to be taken.
  std::string_view next_word() {
    skip_spaces();
    const auto belongs = [](char c) { return is_name_character(c) || c == '.'; };
    return {rest_.begin(), std::ranges::find_if_not(rest_, belongs)};
  }

  /// Takes the next character if it is one of these, and otherwise returns 0.
  char take_any(std::string_view characters) {
    skip_spaces();
    if (rest_.empty() || characters.find(rest_[0]) == std::string_view::npos) return 0;
    const char taken = rest_[0];
    rest_.remove_prefix(1);
    return taken;
  }

  void expect(std::string_view character) {
    if (!take_any(character)) refuse_unexpected(in_quotes(character));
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

std::int64_t Expression::value(Indices indices) const { return value_of(terms_.back(), indices); }

std::size_t Expression::count(std::string_view what, Indices indices) const {
  const std::int64_t result = value(indices);
  if (result < 0) fail(line_, "{} cannot be negative, but is {}", what, result);
  return result;
}

bool Expression::uses_variables() const {
  return std::ranges::count(terms_, Operation::variable, &Term::operation) > 0;
}

std::int64_t Expression::value_of(const Term& term, Indices indices) const {
  if (term.operation == Operation::constant) return term.number;
  if (term.operation == Operation::variable) return indices[term.number];
  const std::int64_t a = value_of(terms_[term.left], indices);
  const std::int64_t b = value_of(terms_[term.right], indices);
  std::int64_t result = 0;
  const auto unless = [&](bool overflows) {
    if (overflows) fail(line_, "in {}: the result overflows 64 bits", in_quotes(text_));
    return result;
  };
  switch (term.operation) {
    case Operation::add:
      return unless(__builtin_add_overflow(a, b, &result));
    case Operation::subtract:
      return unless(__builtin_sub_overflow(a, b, &result));
    case Operation::multiply:
      return unless(__builtin_mul_overflow(a, b, &result));
    case Operation::min:
      return std::min(a, b);
    case Operation::max:
      return std::max(a, b);
    default:
      break;
  }
  if (b == 0) fail(line_, "in {}: division by zero", in_quotes(text_));
  // The processor traps on the lowest integer over -1, even for the remainder.
  if (term.operation == Operation::remainder) return b == -1 ? 0 : a % b;
  if (b == -1) return unless(__builtin_sub_overflow(0, a, &result));
  const bool rounds_up = term.operation == Operation::ceil_div && a % b != 0 && (a < 0) == (b < 0);
  return (a / b) + (rounds_up ? 1 : 0);
}

}  // namespace fatkernel::load
