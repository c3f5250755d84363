// Small changes to a plan whose effect only a measurement can tell, since it comes from where the
// hardware then places the blocks.
#pragma once

#include <functional>
#include <vector>

#include "harness/plan/survey.hpp"

namespace fatkernel {

using Tweak = std::function<void(Plan&)>;

/// Each changes one setting of all the steps that are alike. They keep `plan` valid, in any number
/// and order. The survey must outlive them.
std::vector<Tweak> tweaks_for(const Survey& survey, const Plan& plan);

}  // namespace fatkernel
