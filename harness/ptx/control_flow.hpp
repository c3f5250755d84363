// Where a block's threads wait for each other.
#pragma once

#include <span>
#include <string>

#include "harness/ptx/facts.hpp"
#include "harness/ptx/ptx.hpp"

namespace fatkernel::ptx {

/// Whether the instruction waits for other threads of its warp or block.
bool synchronises(const Statement& statement);

/// Whether some threads of a block may skip such an instruction that others reach. Alone that is
/// legal if they exit, since nothing waits for a thread that has. It errs towards yes.
bool may_skip_synchronisation(const Function& entry);

/// Whether a loop ends on a read of global memory that it repeats, and so may be waiting for
/// another block, kernel or the host. The entry comes first, and then its helpers.
///
/// Some loops get somewhere by themselves and do not count: one that reads another address in each
/// turn, one whose atomic draws a ticket, probes a table or retries a compare-and-swap with the
/// value that it read, and one that rereads a bound with an ordinary load to compare its own
/// counter with.
bool polls_global_memory(std::span<const Function* const> functions);

/// The first reason why the kernel cannot be spliced, or else nothing. It reads `functions`,
/// `externals`, `variables`, `cooperative` and `polls`.
std::string find_refusal(const Module& module, const KernelFacts& kernel);

}  // namespace fatkernel::ptx
