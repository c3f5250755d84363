#pragma once

#include <vector_types.h>

#include "harness/model/mix.hpp"

namespace fatkernel {

inline dim3 to_dim3(Extent extent) { return {extent.x, extent.y, extent.z}; }

}  // namespace fatkernel
