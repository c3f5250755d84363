// The one file that `report` or `trace` writes.
#pragma once

#include <filesystem>
#include <string_view>

namespace fatkernel::cli {

/// Throws InputError if the file exists and is not empty, unless its first lines hold `signature`,
/// as those of the verb's own output do.
void require_replaceable(const std::filesystem::path& path, std::string_view signature);

}  // namespace fatkernel::cli
