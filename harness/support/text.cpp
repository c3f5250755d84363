#include "harness/support/text.hpp"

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

std::string counted(std::size_t count, std::string_view one, std::string_view several) {
  std::string text = std::to_string(count) + ' ';
  if (count == 1) return text.append(one);
  return several.empty() ? text.append(one).append("s") : text.append(several);
}

std::string some_of(const std::vector<std::string>& names, std::size_t most) {
  const std::size_t shown = names.size() > most ? most - 1 : names.size();
  std::string text;
  for (std::size_t i = 0; i < shown; ++i) text.append(i == 0 ? "" : ", ").append(names[i]);
  if (shown == names.size()) return text;
  return text + ", and " + std::to_string(names.size() - shown) + " more";
}

}  // namespace fatkernel
