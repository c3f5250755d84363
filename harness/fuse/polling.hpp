#pragma once

#include <span>

#include "harness/fuse/ptx.hpp"

namespace fatkernel::ptx {

/// Whether a loop ends on a read of global memory that it repeats, and so may be waiting for
/// another block, kernel or the host. The entry comes first, and then its helpers.
///
/// Two kinds of loop get somewhere by themselves and do not count: one whose atomic draws a ticket
/// or retries a compare-and-swap with a new value, and one that rereads a bound with an ordinary
/// load only to compare its own counter with it.
bool polls_global_memory(std::span<const Function* const> functions);

}  // namespace fatkernel::ptx
