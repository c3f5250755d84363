// Which params a mix file's sizes, shapes and scalars are computed from.
#pragma once

#include <vector>

#include "harness/load/line_error.hpp"
#include "harness/load/mix_file.hpp"
#include "harness/load/scope.hpp"
#include "harness/load/task_list.hpp"

namespace fatkernel::load {

/// Sets Scalar::is_fixed in the entries of a file whose launches are complete.
void mark_fixed_scalars(const TaskList& list, const Scope& scope, MixFile& file);

/// One for each param that is truncated in one place and keeps its fraction in another.
std::vector<Warning> warn_of_two_values(const TaskList& list, const Scope& scope,
                                        const MixFile& file);

}  // namespace fatkernel::load
