#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "harness/model/mix.hpp"

namespace fatkernel {

/// For each task, the earlier tasks that must end before it starts, in ascending order.
using Dependencies = std::vector<std::vector<TaskId>>;

/// The stated edges, and an edge wherever two tasks' accesses, or else their operands, overlap and
/// one of them writes, or one may touch anything. Edges that others imply may be left out.
Dependencies find_dependencies(const Mix& mix);

/// Numbers the chains from 0 and gives each task its own. A task extends a chain that ends in one
/// of its dependencies, and otherwise starts a new one.
std::vector<std::size_t> chains(const Dependencies& dependencies);

/// Numbers the sets of tasks that edges connect from 0, and gives each task its set's number.
std::vector<std::size_t> components(const Dependencies& dependencies);

/// The edges among `tasks` alone, with each task numbered by its position there. A task must stand
/// after those that it depends on.
Dependencies dependencies_among(std::span<const TaskId> tasks, const Dependencies& dependencies);

}  // namespace fatkernel
