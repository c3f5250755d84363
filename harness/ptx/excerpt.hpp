#pragma once

#include <span>
#include <string>

#include "harness/ptx/facts.hpp"

namespace fatkernel::ptx {

/// The module's own text, without the entries that these kernels do not need. Each function of
/// `edited` gives its body to the module's function of that name. Unless it
/// `keeps_variables`, the __device__ variables that nothing names go too.
std::string print_excerpt(const Module& module, std::span<const KernelFacts* const> kernels,
                          std::span<const Function> edited = {}, bool keeps_variables = true);

}  // namespace fatkernel::ptx
