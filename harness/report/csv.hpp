// RFC 4180 text to cells and back.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace fatkernel {

struct CsvRecord {
  std::size_t line;  ///< Where it starts, from 1.
  std::vector<std::string> cells;
};

struct Csv {
  char separator = ',';
  std::vector<CsvRecord> records{};
};

/// One line, with its line end.
std::string format_csv_line(const std::vector<std::string>& cells);

/// Throws InputError if it is UTF-16 or a workbook.
void require_plain_text(std::string_view text);

/// Accepts a byte-order mark, any line ends, and commas, semicolons, tabs or what a first line
/// `sep=` names. Leaves out records whose cells are all blank. Throws InputError unless it is
/// plain text, or for a quote that is never closed.
Csv parse_csv(std::string_view text);

/// Whether a spreadsheet might take it for a number or a date, in any locale.
bool looks_numeric(std::string_view text);

/// Puts an apostrophe before text that a spreadsheet would run as a formula or turn into a number,
/// or that has white space at an end.
std::string protect_text(const std::string& text);

/// Takes that apostrophe off, or else the padding.
std::string unprotect_text(const std::string& cell);

}  // namespace fatkernel
