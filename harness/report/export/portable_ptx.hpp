// The PTX that an export embeds, for GPUs that cannot run its machine code.
#pragma once

#include <span>
#include <string>

namespace fatkernel::exporting {

/// The driver takes no --fmad option. So where these options keep ptxas from contracting a multiply
/// and an add, each such instruction gets an explicit rounding mode, which forbids that too.
std::string portable_ptx(const std::string& ptx, std::span<const std::string> ptxas_options);

}  // namespace fatkernel::exporting
