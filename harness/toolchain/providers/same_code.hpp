#pragma once

#include <string>

#include "harness/ptx/ptx.hpp"

namespace fatkernel::ptx {

/// Whether two modules' entries of this name, and all that they reach, are alike but for the names
/// that depend on the rest of their files: of labels, depots, literals, helpers and such.
bool is_same_kernel(const Module& one, const Module& other, const std::string& entry);

}  // namespace fatkernel::ptx
