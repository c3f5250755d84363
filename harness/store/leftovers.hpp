// A process that is killed cannot remove its temporary files, so a later one does.
#pragma once

#include <filesystem>
#include <string>

namespace fatkernel {

/// How the name of each temporary file or folder starts, after a dot if it is hidden. It says which
/// process on which machine owns it.
std::string temporary_prefix();

/// Removes what this user's processes left in `folder` under such names: those that have ended, and
/// after a day those of another machine or container. A process looks at each folder only once.
void remove_leftovers(const std::filesystem::path& folder);

}  // namespace fatkernel
