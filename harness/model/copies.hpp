// Copies as tasks.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "harness/model/mix.hpp"
#include "harness/model/plan.hpp"

namespace fatkernel {

/// Its reference is its source, exactly.
Task copy_task(std::string name, Range from, Range to);

struct Transfer {
  Range from;
  Range to;

  friend bool operator==(const Transfer&, const Transfer&) = default;
};

/// The calls that carry out these copies. One that continues both ranges of the one before it
/// shares its call.
std::vector<Transfer> join_copies(const Mix& mix, std::span<const TaskId> copies);

/// Whether issuing the plan is sure to make the host wait for the GPU: it has a blocking step, or a
/// copy of pageable memory that is no upload of at most 64 KiB.
bool blocks_host(const Mix& mix, const Plan& plan);

}  // namespace fatkernel
