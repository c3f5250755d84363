// Lays out the parameters and tables that standalone forms and spliced entries read.
#pragma once

#include <cstddef>
#include <map>
#include <span>
#include <string>

#include "harness/splice/program.hpp"
#include "harness/splice/rewriting.hpp"

namespace fatkernel {

/// All but `binary`. Throws InputError if the task's arguments are not the kernel's size.
LaunchImage standalone_image(const ptx::KernelFacts& kernel, const BoundLaunch& task,
                             Prologue prologue, ptx::Variant variant);

struct SplicedKernel {
  const ptx::KernelFacts* facts;
  std::size_t body;
  std::size_t static_shared_bytes;
};
using SplicedKernels = std::map<std::string, SplicedKernel>;

/// Likewise, and with a block for each of the tasks' even if blocks are to stay.
LaunchImage spliced_image(const SplicedKernels& kernels, std::span<const BoundLaunch> tasks,
                          const Step& step, const Dependencies& order, Prologue prologue,
                          ptx::Variant variant);

}  // namespace fatkernel
