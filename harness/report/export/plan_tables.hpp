#pragma once

#include <string>

#include "harness/report/export/export.hpp"
#include "harness/report/export/interface.hpp"

namespace fatkernel::exporting {

/// Defines every table that templates/plan.cu.in reads: the plan's steps, the serial ones, and
/// where in their bytes the user's pointers and scalars go. It must make the same launches as
/// harness/runtime/step_launches.cpp.
std::string plan_tables(const ExportRequest& request, const Interface& interface);

}  // namespace fatkernel::exporting
