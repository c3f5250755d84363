#pragma once

#include <string>
#include <vector>

#include "harness/plan/strategy.hpp"

namespace fatkernel {

/// A few lines on any valid plan: what it fuses, what it leaves out and why, and how its launches
/// share the GPU.
std::vector<std::string> explain(const Problem& problem, const Plan& plan);

/// The same without what it leaves out.
std::vector<std::string> explain_launches(const Problem& problem, const Plan& plan);

}  // namespace fatkernel
