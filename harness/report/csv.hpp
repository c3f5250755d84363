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

/// One line, with its line end.
std::string format_csv_line(const std::vector<std::string>& cells);

/// Accepts a byte-order mark and any line ends, and leaves out records whose cells are all blank.
/// Throws InputError, naming the line, for a quote that is never closed.
std::vector<CsvRecord> parse_csv(std::string_view text);

/// Puts an apostrophe before text that a spreadsheet would run as a formula, and takes it off.
std::string protect_text(const std::string& text);
std::string unprotect_text(const std::string& cell);

}  // namespace fatkernel
