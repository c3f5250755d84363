// Text for terminals and file names. It may hold users' names, which can be any bytes.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace fatkernel {

/// With control characters, and bytes that are not UTF-8, spelled out as in `\x1b`.
std::string printable(std::string_view text);
/// The same, but line ends and tabs stay.
std::string printable_lines(std::string_view text);

/// At most 120 bytes that any file system takes as a name, and no program takes for a flag. What it
/// cannot keep becomes an underscore.
std::string file_name_of(std::string_view text);

using Line = std::vector<std::string>;

/// Pads the cells into columns, by their width on a terminal. The first `text_columns` and the last
/// are text and align left. No line may be longer than the first.
std::string align(std::vector<Line> lines, std::size_t text_columns);

/// "a", "a and b", "a, b and c"
std::string listed(std::span<const std::string> names);

/// Three significant digits, or all the digits before the point.
std::string three_digits(double value);

}  // namespace fatkernel
