// The passes that turn a file's list of tasks into a Mix. Everything here throws LineError.
#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "harness/import/mix_file/buffers.hpp"
#include "harness/import/mix_file/line_error.hpp"
#include "harness/import/mix_file/mix_file.hpp"
#include "harness/import/mix_file/scope.hpp"
#include "harness/import/mix_file/task_list.hpp"
#include "harness/toolchain/nvcc/sources.hpp"

namespace fatkernel::load {

/// Calls `visit` for each task that is not empty, in order, with the index of its entry. An error
/// inside a repeat gains the values of its variables.
void for_each_task(const TaskList& list, std::span<const Buffer> buffers,
                   const std::function<void(std::size_t entry, Indices indices)>& visit);

/// Fills in the file's tasks, series and entries; it must have its buffers. Each kernel gets its
/// shape and an operand for each pointer, which is read_write unless the task lists it under
/// `reads`. `complete_launches` does the rest.
void add_tasks(const TaskList& list, MixFile& file);

/// Completes what `add_tasks` made: gives each launch its kernel, arguments and accesses, checks
/// its shape against that kernel, and fills in the file's kernels and symbols. `source_names` are
/// as the file spells them.
std::vector<Warning> complete_launches(const TaskList& list, std::span<const SymbolSetting> symbols,
                                       const Sources& sources,
                                       std::span<const std::string> source_names,
                                       const DeviceSpec& device, MixFile& file);

/// Sets Scalar::is_fixed in the entries of a file whose launches are complete.
void mark_fixed_scalars(const TaskList& list, const Scope& scope, MixFile& file);

/// Sets Task::accesses in a file whose scalars are marked, and warns of each entry that is sure to
/// write outside its range. `keeps_scalars_free` is as in LoadOptions.
std::vector<Warning> add_footprints(MixFile& file, bool keeps_scalars_free);

/// One for each param that is truncated in one place and keeps its fraction in another.
std::vector<Warning> warn_of_two_values(const TaskList& list, const Scope& scope,
                                        const MixFile& file);

}  // namespace fatkernel::load
