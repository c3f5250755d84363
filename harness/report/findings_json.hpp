// The rows' findings as a file. docs/files.md describes it.
#pragma once

#include <string>

#include "harness/model/result.hpp"

namespace fatkernel {

std::string format_findings(const Tables& tables);

/// Gives each row its findings. Throws InputError for those of a row that is not there.
void parse_findings(const std::string& text, Tables& tables);

}  // namespace fatkernel
