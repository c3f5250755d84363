// A rough size of a kernel's work, for planning when nothing may be run.
#pragma once

#include <cstddef>

#include "harness/fuse/facts.hpp"

namespace fatkernel::ptx {

/// Of one thread that runs each instruction once.
struct Effort {
  std::size_t instructions = 0;
  std::size_t global_bytes = 0;  ///< Read plus written.
  bool loops = false;            ///< Then the real figures may be any greater.
};

Effort estimate_effort(const KernelFacts& kernel);

}  // namespace fatkernel::ptx
