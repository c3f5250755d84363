#include "harness/report/text.hpp"

#include <algorithm>
#include <clocale>
#include <cmath>
#include <cwchar>

#include <fmt/format.h>

namespace fatkernel {
namespace {

struct Character {
  std::string_view bytes;
  int columns;  ///< Negative if it cannot be printed.
};

/// Reads UTF-8 whatever the user's locale. `text` must not be empty.
Character take_character(std::string_view& text) {
  static const locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  const locale_t previous = uselocale(utf8);
  std::mbstate_t state{};
  wchar_t code = 0;
  const std::size_t size = std::mbrtowc(&code, text.data(), text.size(), &state);
  const bool whole = size > 0 && size <= text.size();
  const Character character{text.substr(0, whole ? size : 1), whole ? wcwidth(code) : -1};
  uselocale(previous);
  text.remove_prefix(character.bytes.size());
  return character;
}

std::string escape_all_but(std::string_view kept, std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const auto [bytes, columns] = take_character(text);
    if (columns >= 0 || kept.find(bytes) != std::string_view::npos) {
      result += bytes;
      continue;
    }
    for (const unsigned char byte : bytes) result += fmt::format("\\x{:02x}", byte);
  }
  return result;
}

std::size_t width_of(std::string_view printable_text) {
  std::size_t width = 0;
  while (!printable_text.empty()) width += take_character(printable_text).columns;
  return width;
}

}  // namespace

std::string printable(std::string_view text) { return escape_all_but("", text); }

std::string printable_lines(std::string_view text) { return escape_all_but("\n\t", text); }

std::string file_name_of(std::string_view text) {
  constexpr std::size_t max_bytes = 120;
  std::string name;
  while (!text.empty()) {
    const auto [bytes, columns] = take_character(text);
    if (name.size() + bytes.size() > max_bytes) break;
    const bool reserved = bytes.find_first_of(R"(/\:*?"<>|)") != std::string_view::npos ||
                          (name.empty() && (bytes == "." || bytes == "-"));
    name += columns < 0 || reserved ? "_" : bytes;
  }
  return name.empty() ? "_" : name;
}

std::string align(std::vector<Line> lines, std::size_t text_columns) {
  std::vector<std::size_t> widths(lines.front().size());
  for (Line& line : lines) {
    for (std::size_t i = 0; i < line.size(); ++i) {
      line[i] = printable(line[i]);
      widths[i] = std::max(widths[i], width_of(line[i]));
    }
  }
  std::string text;
  for (const Line& line : lines) {
    for (std::size_t i = 0; i + 1 < line.size(); ++i) {
      const std::string padding(widths[i] - width_of(line[i]), ' ');
      text += i < text_columns ? line[i] + padding : padding + line[i];
      text += "  ";
    }
    text += line.back();
    text.erase(text.find_last_not_of(' ') + 1);
    text += '\n';
  }
  return text;
}

std::string listed(std::span<const std::string> names) {
  if (names.size() == 1) return names.front();
  return fmt::format("{} and {}", fmt::join(names.first(names.size() - 1), ", "), names.back());
}

std::string three_digits(double value) {
  const double size = std::abs(value);
  const int decimals = static_cast<int>(size < 99.95) + static_cast<int>(size < 9.995);
  return fmt::format("{:.{}f}", value, decimals);
}

}  // namespace fatkernel
