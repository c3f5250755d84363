#pragma once

#include <span>
#include <vector>

#include "harness/model/plan.hpp"
#include "harness/runtime/fuser.hpp"
#include "harness/runtime/mix_memory.hpp"

namespace fatkernel {

/// Each step's own work, with its arguments and launch attributes. The executor orders them.
std::vector<Enqueue> prepare_steps(const Plan& plan, const MixMemory& memory, const Fuser& fuser,
                                   std::span<BlockRecord* const> records);

}  // namespace fatkernel
