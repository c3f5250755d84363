// Goes through a task list's repeats. Everything here throws LineError.
#pragma once

#include <cstddef>
#include <functional>
#include <span>

#include "harness/import/mix_file/task_list.hpp"

namespace fatkernel::load {

/// Calls `visit` for each task that is not empty, in order, with the index of its entry. An error
/// inside a repeat gains the values of its variables.
void for_each_task(const TaskList& list, std::span<const Buffer> buffers,
                   const std::function<void(std::size_t entry, Indices indices)>& visit);

/// How many tasks there are. Throws, without building any, if they pass a limit.
std::size_t count_tasks(const TaskList& list, std::span<const Buffer> buffers);

}  // namespace fatkernel::load
