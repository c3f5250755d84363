// What a function's branches show.
#pragma once

#include <span>

#include "harness/fuse/ptx.hpp"

namespace fatkernel::ptx {

/// Whether the instruction waits for other threads of its warp or block.
bool synchronises(const Statement& statement);

/// Whether some threads of a block may skip such an instruction that others reach. Alone that is
/// legal if they exit, since nothing waits for a thread that has. It errs towards yes.
bool may_skip_synchronisation(const Function& entry);

/// Whether a loop goes on until a value in global memory changes. The block that would change it
/// may not be running once other tasks' blocks take room on the SMs. It knows the usual ways to
/// write that. The entry comes first, and then its helpers.
bool polls_global_memory(std::span<const Function* const> functions);

}  // namespace fatkernel::ptx
