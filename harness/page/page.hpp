// A results folder as one HTML page. docs/report.md describes it.
#pragma once

#include <filesystem>
#include <string>

namespace fatkernel {

/// The page needs no other file and no network. Throws InputError, naming the file, if one of the
/// run's is missing, cut short, malformed or of a newer format.
std::string format_page(const std::filesystem::path& folder);

}  // namespace fatkernel
