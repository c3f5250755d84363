// The columns of a results table. docs/files.md describes each.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "harness/model/result.hpp"

namespace fatkernel {

std::string format_rows(std::span<const Row> rows);

/// Finds columns by name, in any order. Further columns become extras and labels. Throws
/// InputError, naming the line and the column.
std::vector<Row> parse_rows(std::string_view text);

/// Of the values, so it stays the same when a spreadsheet sorts the rows or saves them its own way.
std::string digest_of(std::span<const Row> rows);

}  // namespace fatkernel
