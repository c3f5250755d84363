#include "harness/model/characters.hpp"

#include <bit>

namespace fatkernel {

std::optional<CodePoint> first_code_point(std::string_view text) {
  if (text.empty()) return std::nullopt;
  const auto lead = static_cast<unsigned char>(text.front());
  const std::size_t bytes = std::countl_one(lead);
  if (bytes == 0) return CodePoint{lead, 1};
  if (bytes == 1 || bytes > 4 || bytes > text.size()) return std::nullopt;
  char32_t code = lead & (0x7F >> bytes);
  for (const char c : text.substr(1, bytes - 1)) {
    if ((c & 0xC0) != 0x80) return std::nullopt;
    code = (code << 6) | (c & 0x3F);
  }
  constexpr char32_t least_code[] = {0, 0, 0x80, 0x800, 0x10000};
  const bool is_surrogate = code >= 0xD800 && code <= 0xDFFF;
  if (code < least_code[bytes] || code > 0x10FFFF || is_surrogate) return std::nullopt;
  return CodePoint{code, bytes};
}

bool is_utf8(std::string_view text) {
  while (const std::optional<CodePoint> next = first_code_point(text)) {
    text.remove_prefix(next->bytes);
  }
  return text.empty();
}

}  // namespace fatkernel
