#pragma once

#include <filesystem>
#include <string>

namespace fatkernel {

/// All that the page shows, as JSON that may stand in a <script> element. Users' names are values
/// in it and never keys, since `__proto__` is a name too.
std::string format_page_data(const std::filesystem::path& folder);

}  // namespace fatkernel
