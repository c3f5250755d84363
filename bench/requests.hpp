#pragma once

#include <vector>

#include "bench/experiment.hpp"
#include "bench/options.hpp"

namespace fatkernel::bench {

/// The experiments that the options select. With a saved plan, the mixes also have the strategy
/// `saved`, and with no filter just the plan's own mix is run. It needs no GPU. Throws InputError
/// for a plan that is made for another mix or breaks its order, and for a plan, partition or list
/// of devices that nothing selected would use.
std::vector<Experiment> requested_experiments(const Options& options);

}  // namespace fatkernel::bench
