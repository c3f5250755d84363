// Copies as tasks.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "harness/model/mix.hpp"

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

}  // namespace fatkernel
