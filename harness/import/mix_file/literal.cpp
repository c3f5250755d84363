#include "harness/import/mix_file/literal.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <limits>
#include <string>

#include <fmt/core.h>

#include "harness/model/errors.hpp"
#include "harness/support/text.hpp"

namespace fatkernel::load {
namespace {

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

}  // namespace fatkernel::load
