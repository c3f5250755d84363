// Guesses at how to launch a kernel, in the words of a mix file that has a param `n`.
#pragma once

#include <string>

#include "harness/ptx/ptx.hpp"
#include "harness/toolchain/nvcc/sources.hpp"

namespace fatkernel {

/// Whole lines, indented.
struct StarterTask {
  std::string buffers{};  ///< To go under `buffers`.
  std::string launch{};   ///< The task's keys from `grid` to `args`.
};

/// The buffers are named after `task`.
StarterTask guess_task(const std::string& task, const SourceKernel& kernel,
                       const ptx::Module& module);

}  // namespace fatkernel
