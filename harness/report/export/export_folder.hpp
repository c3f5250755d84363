// Puts an export in a folder that may hold an earlier one, and files of the user's.
#pragma once

#include <filesystem>

#include "harness/report/export/export.hpp"

namespace fatkernel {

/// Throws InputError, and writes nothing, if that would replace a file that no export wrote.
void write_export(const std::filesystem::path& folder, Exported exported);

}  // namespace fatkernel
