#pragma once

#include <span>

#include "harness/fuse/ptx.hpp"

namespace fatkernel::ptx {

/// Whether a loop ends on a read of global memory that it repeats, and so may be waiting for
/// another block, kernel or the host. The entry comes first, and then its helpers.
///
/// Some loops get somewhere by themselves and do not count: one that reads another address in each
/// turn, one whose atomic draws a ticket, probes a table or retries a compare-and-swap with the
/// value that it read, and one that rereads a bound with an ordinary load to compare its own
/// counter with.
bool polls_global_memory(std::span<const Function* const> functions);

}  // namespace fatkernel::ptx
