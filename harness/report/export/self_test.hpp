#pragma once

#include <string>
#include <vector>

#include "harness/report/export/interface.hpp"
#include "harness/store/files.hpp"

namespace fatkernel::exporting {

/// The text of NAME_test.cu. Adds a file for each buffer whose data is too large to stand in it.
std::string self_test(const MixFile& file, const Interface& interface,
                      std::vector<File>& data_files);

}  // namespace fatkernel::exporting
