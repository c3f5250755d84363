// A results folder as one HTML page. docs/report.md describes it.
#pragma once

#include <filesystem>
#include <string>

namespace fatkernel {

/// The page needs no other file and no network. Throws InputError, naming the file, if one of the
/// run's is missing, cut short, malformed or of a newer format.
std::string format_page(const std::filesystem::path& folder);

/// All that the page shows, as JSON that may stand in a <script> element. Users' names are values
/// in it and never keys, since `__proto__` is a name too.
std::string format_page_data(const std::filesystem::path& folder);

}  // namespace fatkernel
