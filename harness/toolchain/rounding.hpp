// Makes a kernel round in the same way whatever code is put around it.
//
// ptxas fuses some of a kernel's multiplications and additions, and its choice depends on the code
// nearby. So a kernel is rewritten only in a form that leaves ptxas no choice, and that form must
// assemble to the very machine code of the original.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "harness/ptx/facts.hpp"

namespace fatkernel::ptx {

/// Whether the assembler has any such choice in the kernel or its helpers.
bool has_open_rounding(const KernelFacts& kernel);

/// Gives the cubin for a module's text, as the kernel's own build would, or else nothing.
using Assemble = std::function<std::string(const std::string& text)>;

/// The kernel's functions, in their order, with every choice written out. Nothing if no such form
/// was found in about that many trials.
std::optional<std::vector<Function>> pin_rounding(const Module& module, const KernelFacts& kernel,
                                                  const Assemble& assemble,
                                                  std::size_t most_trials);

}  // namespace fatkernel::ptx
