// Where a block's threads wait for each other.
#pragma once

#include "harness/fuse/ptx.hpp"

namespace fatkernel::ptx {

/// Whether the instruction waits for other threads of its warp or block.
bool synchronises(const Statement& statement);

/// Whether some threads of a block may skip such an instruction that others reach. Alone that is
/// legal if they exit, since nothing waits for a thread that has. It errs towards yes.
bool may_skip_synchronisation(const Function& entry);

}  // namespace fatkernel::ptx
