#pragma once

#include <vector>

#include "harness/export/interface.hpp"
#include "harness/store/files.hpp"

namespace fatkernel::exporting {

/// NAME_test.cu, and then a file for each buffer whose data is too large to stand in it.
std::vector<File> self_test_files(const MixFile& file, const Interface& interface);

}  // namespace fatkernel::exporting
