// A module that is loaded anew has __device__ and __constant__ variables of its own. For a copy of
// a running program's kernel to see the program's, it is given their addresses as arguments.
#pragma once

#include <string>
#include <vector>

#include "harness/ptx/facts.hpp"

namespace fatkernel::ptx {

/// The __device__, __constant__ and __managed__ variables that the kernel names.
std::vector<const Variable*> program_variables(const KernelFacts& kernel);

/// Why `bind_variables` cannot take the kernel, as a phrase. Empty if it can.
std::string obstacle_to_binding(const KernelFacts& kernel);

/// Copies of the kernel's functions that take each of `program_variables` as a further argument, at
/// the next multiple of eight bytes, and read constants from global memory.
std::vector<Function> bind_variables(const KernelFacts& kernel);

}  // namespace fatkernel::ptx
