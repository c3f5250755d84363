#pragma once

#include "harness/model/backend.hpp"

namespace fatkernel::bench {

/// The costs of the vector, SGEMM and spin kernels as their bodies declare them, for planning where
/// there is no GPU. It offers every form for any set of them.
const FusionCosts& declared_costs();

}  // namespace fatkernel::bench
