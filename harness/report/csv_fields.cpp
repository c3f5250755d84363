#include "harness/report/csv_fields.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>

#include <fmt/format.h>

#include "harness/model/errors.hpp"
#include "harness/report/text.hpp"

namespace fatkernel {
namespace {

std::optional<double> to_number(std::string text, char decimal_mark) {
  if (decimal_mark == ',') {
    if (text.find('.') != text.npos) return std::nullopt;
    std::ranges::replace(text, ',', '.');
  }
  if (text.starts_with('+') && !text.starts_with("+-")) text.erase(0, 1);
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  const bool whole = error == std::errc() && end == text.data() + text.size();
  return whole && std::isfinite(value) ? std::optional(value) : std::nullopt;
}

std::string lower_case(std::string text) {
  for (char& c : text) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return text;
}

/// Whether the comma of a number such as "1,234" could separate thousands.
bool may_be_grouped(std::string_view number) {
  const std::size_t comma = number.find(',');
  return comma <= 3 && number.size() == comma + 4 && !number.starts_with('0');
}

}  // namespace

CsvHeader parse_header(const CsvRecord& record, const std::set<std::string>& known) {
  CsvHeader header;
  for (std::size_t i = 0; i < record.cells.size(); ++i) {
    std::string name = unprotect_text(record.cells[i]);
    if (known.contains(lower_case(name))) name = lower_case(name);
    if (!name.empty() && !header.emplace(name, i).second) {
      throw InputError(
          fmt::format("line {}: there are two columns {:.60}", record.line, printable(name)));
    }
  }
  return header;
}

char decimal_mark_of(const Csv& csv, const CsvHeader& header,
                     std::initializer_list<const char*> columns) {
  std::size_t points = 0;
  std::size_t commas = 0;
  bool commas_are_decimal = csv.separator == ';';
  for (const CsvRecord& record : csv.records) {
    for (const char* column : columns) {
      if (header.at(column) >= record.cells.size()) continue;
      const std::string cell = unprotect_text(record.cells[header.at(column)]);
      if (cell.find('.') != cell.npos && to_number(cell, '.')) ++points;
      if (cell.find(',') != cell.npos && to_number(cell, ',')) {
        ++commas;
        commas_are_decimal = commas_are_decimal || !may_be_grouped(cell);
      }
    }
  }
  return commas > points && commas_are_decimal ? ',' : '.';
}

CsvFields::CsvFields(const CsvHeader& header, std::size_t header_cells, const CsvRecord& record,
                     char decimal_mark)
    : header_(header), record_(record), decimal_mark_(decimal_mark) {
  const std::vector<std::string>& cells = record.cells;
  bool fits = std::ranges::all_of(header, [&](const auto& at) { return at.second < cells.size(); });
  for (std::size_t i = header_cells; i < cells.size(); ++i) {
    fits = fits && unprotect_text(cells[i]).empty();
  }
  if (fits) return;
  throw InputError(fmt::format("line {}: there are {} cells, but the header has {}", record.line,
                               cells.size(), header_cells));
}

std::string CsvFields::text(const std::string& column) const {
  const auto found = header_.find(column);
  return found == header_.end() ? "" : unprotect_text(record_.cells[found->second]);
}

bool CsvFields::is_number(const std::string& column) const {
  const std::string cell = text(column);
  const bool is_date = cell.find_first_of("/:") != cell.npos || std::ranges::count(cell, '-') > 1;
  return looks_numeric(cell) && !record_.cells[header_.at(column)].starts_with('\'') &&
         (!is_date || to_number(cell, decimal_mark_));
}

double CsvFields::number(const std::string& column) const {
  const std::string cell = text(column);
  if (const std::optional<double> value = to_number(cell, decimal_mark_)) return *value;
  const bool has_marks = looks_numeric(cell) && cell.find_first_of(".,' \xC2\xE2") != cell.npos &&
                         cell.find_first_of("/:%") == cell.npos;
  fail(column, fmt::format("a number such as 1234{}5{}", decimal_mark_,
                           has_marks ? "; save numbers without thousands separators, and all with "
                                       "one decimal mark"
                                     : ""));
}

std::optional<double> CsvFields::number_if_any(const std::string& column) const {
  return text(column).empty() ? std::nullopt : std::optional(number(column));
}

std::size_t CsvFields::count(const std::string& column) const {
  const double value = number(column);
  if (value < 0 || value > 1e15 || value != std::floor(value)) fail(column, "a count");
  return static_cast<std::size_t>(value);
}

std::size_t CsvFields::one_of(const std::string& column,
                              std::initializer_list<std::string_view> words) const {
  const auto* word = std::ranges::find(words, lower_case(text(column)));
  if (word == words.end()) fail(column, fmt::format("{}", fmt::join(words, " or ")));
  return word - words.begin();
}

void CsvFields::fail(const std::string& column, const std::string& expected) const {
  throw InputError(fmt::format("line {}: {:.60} is \"{:.60}\", not {}", record_.line,
                               printable(column), printable(text(column)), expected));
}

}  // namespace fatkernel
