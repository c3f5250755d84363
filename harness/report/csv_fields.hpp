// A table's cells by the names of their columns, as text, numbers or words.
#pragma once

#include <cstddef>
#include <initializer_list>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "harness/report/csv.hpp"

namespace fatkernel {

/// Each column's position.
using CsvHeader = std::map<std::string, std::size_t>;

/// The `known` names may be in any case. Throws InputError if a name is repeated.
CsvHeader parse_header(const CsvRecord& record, const std::set<std::string>& known);

/// '.' or ',', judged by these columns of numbers. One mark holds for the whole file, so that the
/// other is never mistaken for it where it separates thousands.
char decimal_mark_of(const Csv& csv, const CsvHeader& header,
                     std::initializer_list<const char*> columns);

/// One record. Its errors are InputErrors that name the line and the column.
class CsvFields {
 public:
  /// Throws unless the record has a cell for each column, and nothing beyond the header's cells.
  CsvFields(const CsvHeader& header, std::size_t header_cells, const CsvRecord& record,
            char decimal_mark);

  /// Empty if there is no such column.
  [[nodiscard]] std::string text(const std::string& column) const;
  /// Whether it looks like a number and has no apostrophe to say that it is text.
  [[nodiscard]] bool is_number(const std::string& column) const;
  [[nodiscard]] double number(const std::string& column) const;
  [[nodiscard]] std::optional<double> number_if_any(const std::string& column) const;
  [[nodiscard]] std::size_t count(const std::string& column) const;
  /// The position in `words` of the cell's word, in any case.
  [[nodiscard]] std::size_t one_of(const std::string& column,
                                   std::initializer_list<std::string_view> words) const;

  [[noreturn]] void fail(const std::string& column, const std::string& expected) const;

 private:
  const CsvHeader& header_;
  const CsvRecord& record_;
  char decimal_mark_;
};

}  // namespace fatkernel
