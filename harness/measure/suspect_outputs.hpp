#pragma once

#include <string>
#include <vector>

#include "harness/runtime/mix_memory.hpp"

namespace fatkernel {

/// After a run from `reset`: a warning for each buffer whose outputs are all zero, NaN or as they
/// began. Any way of running such a mix would agree with serial, right or not.
std::vector<std::string> find_suspect_outputs(const MixMemory& memory, cudaStream_t stream);

}  // namespace fatkernel
