#include "harness/report/csv.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "harness/model/errors.hpp"

namespace fatkernel {
namespace {

bool starts_like_formula(std::string_view text) {
  const std::size_t first = text.find_first_not_of('\'');
  return first != std::string_view::npos &&
         std::string_view("=+-@\t\r").find(text[first]) != std::string_view::npos;
}

/// Takes `prefix` off the front of `text` if it is there.
bool take(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

std::string take_cell(std::string_view& text, std::size_t line) {
  std::string cell;
  if (take(text, "\"")) {
    do {
      const std::size_t quote = text.find('"');
      if (quote == std::string_view::npos) {
        throw InputError(fmt::format("line {}: a quote is never closed", line));
      }
      cell += text.substr(0, quote + 1);
      text.remove_prefix(quote + 1);
    } while (take(text, "\""));
    cell.pop_back();
  }
  const std::string_view rest = text.substr(0, text.find_first_of(",\r\n"));
  text.remove_prefix(rest.size());
  return cell.append(rest);
}

}  // namespace

std::string format_csv_line(const std::vector<std::string>& cells) {
  std::string line;
  for (const std::string& cell : cells) {
    if (&cell != cells.data()) line += ',';
    if (cell.find_first_of(",;\"\r\n") == std::string::npos) {
      line += cell;
      continue;
    }
    line += '"';
    for (const char c : cell) line.append(c == '"' ? 2 : 1, c);
    line += '"';
  }
  return line + '\n';
}

std::vector<CsvRecord> parse_csv(std::string_view text) {
  take(text, "\xEF\xBB\xBF");
  std::vector<CsvRecord> records;
  for (std::size_t line = 1; !text.empty(); ++line) {
    CsvRecord record{line, {}};
    do {
      record.cells.push_back(take_cell(text, line));
      line += std::ranges::count(record.cells.back(), '\n');
    } while (take(text, ","));
    take(text, "\r");
    take(text, "\n");
    const auto blank = [](const std::string& c) { return c.find_first_not_of(" \t") == c.npos; };
    if (!std::ranges::all_of(record.cells, blank)) {
      records.push_back(std::move(record));
    }
  }
  return records;
}

std::string protect_text(const std::string& text) {
  return starts_like_formula(text) ? '\'' + text : text;
}

std::string unprotect_text(const std::string& cell) {
  return cell.starts_with('\'') && starts_like_formula(cell) ? cell.substr(1) : cell;
}

}  // namespace fatkernel
