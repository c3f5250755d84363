// Makes a task list's tasks, as far as that needs no compiler.
#pragma once

#include "harness/load/mix_file.hpp"
#include "harness/load/task_list.hpp"

namespace fatkernel::load {

/// Fills in the file's tasks, series and entries; it must have its buffers. Each kernel gets its
/// shape and an operand for each pointer, which is read_write unless the task lists it under
/// `reads`. launches.hpp does the rest. Throws LineError.
void add_tasks(const TaskList& list, MixFile& file);

}  // namespace fatkernel::load
