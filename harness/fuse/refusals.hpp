#pragma once

#include <string>

#include "harness/fuse/facts.hpp"

namespace fatkernel::ptx {

/// The first reason why the kernel cannot be spliced, or else nothing. It reads `functions`,
/// `externals`, `variables`, `cooperative` and `polls`.
std::string find_refusal(const Module& module, const KernelFacts& kernel);

}  // namespace fatkernel::ptx
