// What a cubin says of itself. No instruction is decoded: machine code is only ever compared.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "harness/ptx/facts.hpp"

namespace fatkernel {

/// On a full disk, the tools write what fits and succeed.
bool is_whole_cubin(std::string_view cubin);

// Each of these throws InputError if the cubin is cut short.

/// The bytes that decide what a kernel computes: its instructions, its helpers', the constants
/// that the compiler made for them, its shared memory's size and its launch bounds. Empty if the
/// cubin lacks the kernel.
std::string machine_code_of(const std::string& cubin, const ptx::KernelFacts& kernel);

/// The mangled names of its kernels, sorted.
std::vector<std::string> kernels_in(const std::string& cubin);

/// What ptxas was told when it made the cubin, such as "-arch sm_90a -m 64". Empty if that is not
/// recorded, as before CUDA 13. For a linked cubin, it is that of one of its parts.
std::string ptxas_command_of(const std::string& cubin);

/// Whether nvlink made it, as in a build with -rdc.
bool is_linked(const std::string& cubin);

}  // namespace fatkernel
