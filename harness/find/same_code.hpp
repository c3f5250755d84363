#pragma once

#include <string>

#include "harness/fuse/ptx.hpp"

namespace fatkernel::ptx {

/// The entry and all that it reaches, with numbers in place of the names that depend on the rest
/// of its file: of labels, depots, literals, helpers and such. Equal texts mean equal kernels.
std::string canonical_text(const Module& module, const Function& entry);

}  // namespace fatkernel::ptx
