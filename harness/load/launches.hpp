// The part of a mix file's meaning that depends on its compiled kernels.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "harness/load/buffers.hpp"
#include "harness/load/line_error.hpp"
#include "harness/load/mix_file.hpp"
#include "harness/load/sources.hpp"
#include "harness/load/task_list.hpp"

namespace fatkernel::load {

/// Completes what `add_tasks` made: gives each launch its kernel, arguments and accesses, checks
/// its shape against that kernel, and fills in the file's kernels and symbols. `source_names` are
/// as the file spells them. Throws LineError.
std::vector<Warning> complete_launches(const TaskList& list, std::span<const SymbolSetting> symbols,
                                       const Sources& sources,
                                       std::span<const std::string> source_names,
                                       const DeviceSpec& device, MixFile& file);

}  // namespace fatkernel::load
