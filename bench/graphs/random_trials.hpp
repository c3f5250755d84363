#pragma once

#include "harness/model/device_spec.hpp"

namespace fatkernel::bench {

/// Optimizes random graphs without tuning, verifies and times each beside its original, and prints
/// a CSV. Throws WrongResultError, naming the seed, for the first that is wrong.
void run_random_trials(unsigned first_seed, unsigned count, const DeviceSpec& device);

}  // namespace fatkernel::bench
