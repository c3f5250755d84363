#pragma once

#include <span>
#include <string>
#include <vector>

#include "harness/model/result.hpp"

namespace fatkernel {

/// The rows of one mix, sweep point and cache state: those that may be compared with each other.
using Heat = std::vector<Row>;

/// Sorts rows into heats, in the order in which each first appears.
std::vector<Heat> heats(std::span<const Row> rows);

/// The mix, with the sweep point and "(cold)" where they apply.
std::string heat_name(const Heat& heat);

/// The fastest strategy, and then those that tie with it. Empty if no row has a time.
std::vector<std::string> winners(const Heat& heat);

/// One line that says which strategy won and how far behind the others are.
std::string verdict(const Heat& heat);

/// Lines that say what limits each strategy, and all that limits the fastest. Strategies with one
/// cause and remedy share the evidence of the fastest among them.
std::vector<std::string> describe_findings(const Heat& heat);

/// Where the winner changes along a sweep's last parameter: a line for each mix, cache state and
/// value of the other parameters. A strategy that still ties for the lead has not lost it, and
/// points with no times are left out.
std::vector<std::string> sweep_verdicts(std::span<const Row> rows);

}  // namespace fatkernel
