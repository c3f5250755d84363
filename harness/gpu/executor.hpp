#pragma once

#include <span>

#include "harness/gpu/fuser.hpp"
#include "harness/gpu/mix_memory.hpp"
#include "harness/model/plan.hpp"

namespace fatkernel {

/// Makes a plan ready to run on `memory`, which must outlive the result. Everything that the result
/// queues starts after the work already on its stream, and later work there waits for all of it.
/// `records` is empty, or for a traced run has the address of each task's first BlockRecord.
Enqueue prepare(const Plan& plan, const MixMemory& memory, const Fuser& fuser,
                std::span<BlockRecord* const> records = {});

}  // namespace fatkernel
