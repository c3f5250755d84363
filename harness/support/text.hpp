#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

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

/// `part` must not be empty.
std::string without_all(std::string text, std::string_view part);

/// "1 branch", "2 branches". Without `several`, it adds an s.
std::string counted(std::size_t count, std::string_view one, std::string_view several = {});

/// "a, b, and 7 more", in at most `most` parts. That must be 2 or more.
std::string some_of(const std::vector<std::string>& names, std::size_t most);

/// To end an error with: `; did you mean "x"?` for the first of the nearest known names, or "" if
/// none is near. Case is ignored. Names over 256 bytes get no suggestion, and the search of a huge
/// list stops early.
std::string did_you_mean(std::string_view name, std::span<const std::string> known);

}  // namespace fatkernel
