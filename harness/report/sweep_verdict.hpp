#pragma once

#include <span>
#include <string>
#include <vector>

#include "harness/model/result.hpp"

namespace fatkernel {

/// Where the winner changes along a sweep's last parameter: a line for each mix, cache state and
/// value of the other parameters. A strategy that still ties for the lead has not lost it, and
/// points with no times are left out.
std::vector<std::string> sweep_verdicts(std::span<const Row> rows);

}  // namespace fatkernel
