#include "harness/report/csv.hpp"

#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "harness/model/errors.hpp"

namespace fatkernel {
namespace {

constexpr std::string_view white_space = " \t\r\n\v\f";
constexpr std::string_view separators = ",;\t";

bool is_among(char c, std::string_view characters) { return characters.find(c) != characters.npos; }

bool needs_protection(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of('\''), text.size()));
  if (text.empty()) return false;
  return is_among(text.front(), "=+-@") || is_among(text.front(), white_space) ||
         is_among(text.back(), white_space) || looks_numeric(text);
}

/// Takes `prefix` off the front of `text` if it is there.
bool take(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

/// The commonest of the separators in the first line that has any, outside quotes.
char guess_separator(std::string_view text) {
  std::array<std::size_t, separators.size()> counts{};
  bool quoted = false;
  for (const char c : text) {
    quoted = quoted != (c == '"');
    if (quoted) continue;
    if (is_among(c, separators)) ++counts[separators.find(c)];
    if (is_among(c, "\r\n") && std::ranges::max(counts) > 0) break;
  }
  return separators[std::ranges::max_element(counts) - counts.begin()];
}

/// Leaves the line end of a `sep=` line, so that lines keep their numbers.
char take_separator(std::string_view& text) {
  std::string_view rest = text;
  take(rest, "\"");
  if (!take(rest, "sep=") || rest.empty() || is_among(rest.front(), "\"\r\n")) {
    return guess_separator(text);
  }
  text = rest.substr(std::min(rest.find_first_of("\r\n"), rest.size()));
  return rest.front();
}

std::string take_cell(std::string_view& text, char separator, std::size_t line) {
  std::string cell;
  const std::size_t padding = text.find_first_not_of(' ');
  if (padding != text.npos && text[padding] == '"') {
    text.remove_prefix(padding + 1);
    do {
      const std::size_t quote = text.find('"');
      if (quote == std::string_view::npos) {
        throw InputError(
            fmt::format("line {}: a quote is never closed, so the file is cut short or the quote "
                        "is stray",
                        line));
      }
      cell += text.substr(0, quote + 1);
      text.remove_prefix(quote + 1);
    } while (take(text, "\""));
    cell.pop_back();
    text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
  }
  const std::array ends = {separator, '\r', '\n'};
  const std::string_view rest = text.substr(0, text.find_first_of(ends.data(), 0, ends.size()));
  text.remove_prefix(rest.size());
  return cell.append(rest);
}

/// What turned the file's line ends into CRLF has turned those inside its cells too.
void restore_line_feeds(std::string& cell) {
  std::string restored;
  for (const char c : cell) {
    if (c == '\n' && restored.ends_with('\r')) restored.pop_back();
    restored += c;
  }
  cell = std::move(restored);
}

}  // namespace

std::string format_csv_line(const std::vector<std::string>& cells) {
  std::string line;
  for (const std::string& cell : cells) {
    if (&cell != cells.data()) line += ',';
    if (cell.find_first_of(",;\t\"\r\n") == std::string::npos) {
      line += cell;
      continue;
    }
    line += '"';
    for (const char c : cell) line.append(c == '"' ? 2 : 1, c);
    line += '"';
  }
  return line + '\n';
}

void require_plain_text(std::string_view text) {
  if (text.starts_with("PK\x03\x04") || text.starts_with("\xD0\xCF\x11\xE0")) {
    throw InputError("it is a workbook or an archive; save it as CSV in UTF-8");
  }
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF") ||
      is_among('\0', text.substr(0, 2))) {
    throw InputError("it is UTF-16; save it as CSV in UTF-8");
  }
}

Csv parse_csv(std::string_view text) {
  require_plain_text(text);
  take(text, "\xEF\xBB\xBF");
  Csv csv{take_separator(text)};
  bool has_crlf = false;
  for (std::size_t line = 1; !text.empty(); ++line) {
    CsvRecord record{line, {}};
    do {
      record.cells.push_back(take_cell(text, csv.separator, line));
      line += std::ranges::count(record.cells.back(), '\n');
    } while (take(text, {&csv.separator, 1}));
    has_crlf = has_crlf || text.starts_with("\r\n");
    if (has_crlf) std::ranges::for_each(record.cells, restore_line_feeds);
    take(text, "\r");
    take(text, "\n");
    const auto blank = [](const std::string& c) { return c.find_first_not_of(" \t") == c.npos; };
    if (!std::ranges::all_of(record.cells, blank)) csv.records.push_back(std::move(record));
  }
  return csv;
}

bool looks_numeric(std::string_view text) {
  // The bytes are those of the no-break spaces and the apostrophe that group digits.
  constexpr std::string_view parts = "0123456789.,eE+-/:% '\xC2\xA0\xE2\x80\xAF\x99";
  const std::size_t digit = text.find_first_not_of("+-.,");
  return digit != text.npos && is_among(text[digit], "0123456789") &&
         text.find_first_not_of(parts) == text.npos;
}

std::string protect_text(const std::string& text) {
  return needs_protection(text) ? '\'' + text : text;
}

std::string unprotect_text(const std::string& cell) {
  if (cell.starts_with('\'') && needs_protection(cell)) return cell.substr(1);
  const std::size_t first = cell.find_first_not_of(" \t");
  if (first == cell.npos) return "";
  const std::string text = cell.substr(first, cell.find_last_not_of(" \t") - first + 1);
  return text.starts_with('\'') && needs_protection(text) ? text.substr(1) : text;
}

}  // namespace fatkernel
