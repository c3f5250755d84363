// The rows' findings as a file. docs/files.md describes it.
#pragma once

#include <string>

#include "harness/model/result.hpp"

namespace fatkernel {

std::string format_findings(const Tables& tables);

/// Gives each row its findings. Those of a row that was renamed or lost its time are left out.
void parse_findings(const std::string& text, Tables& tables);

}  // namespace fatkernel
