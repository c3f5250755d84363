// Characters, whatever the user's locale.
#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

namespace fatkernel {

constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }

struct CodePoint {
  char32_t code = 0;
  std::size_t bytes = 0;
};

/// The character that starts `text`. Nothing if that is not UTF-8: cut short, longer than it need
/// be, a surrogate or beyond U+10FFFF.
std::optional<CodePoint> first_code_point(std::string_view text);

bool is_utf8(std::string_view text);

}  // namespace fatkernel
