#pragma once

#include <string>

#include "harness/model/result.hpp"

namespace fatkernel {

/// A run as plain text: a line for each point of the sweeps and studies, then the mixes in full,
/// then a verdict per mix. What matters most comes last, where a terminal leaves it in view.
std::string format_tables(const Tables& tables);

/// The run's commit, and then that of any table which was recorded from another.
std::string format_commits(const RunContext& context);

/// The GPU, versions, commit and date, on one line.
std::string format_context(const RunContext& context);

}  // namespace fatkernel
