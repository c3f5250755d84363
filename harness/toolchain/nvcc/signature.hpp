#pragma once

#include <vector>

#include "harness/ptx/ptx.hpp"
#include "harness/toolchain/nvcc/sources.hpp"

namespace fatkernel {

/// The PTX gives sizes and offsets, and the mangled name, if it has one, the types.
std::vector<KernelParameter> parameters_of(const ptx::Function& kernel);

}  // namespace fatkernel
