// Names what limits a run. docs/diagnosis.md gives the rules.
#pragma once

#include <vector>

#include "harness/diagnose/run_facts.hpp"
#include "harness/model/result.hpp"

namespace fatkernel {

/// From one to three findings, the greatest first. The trace must be of the run that the facts
/// describe.
std::vector<Finding> diagnose(const RunFacts& facts, const Trace& trace);

/// Whether timing the plan with one carve-out would settle one of the findings.
bool suspects_carve_out(const std::vector<Finding>& findings);

}  // namespace fatkernel
