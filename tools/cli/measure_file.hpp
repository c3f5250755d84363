// Where a mix file meets the GPU.
#pragma once

#include <span>
#include <vector>

#include "harness/import/mix_file/mix_file.hpp"
#include "harness/measure/comparison.hpp"
#include "harness/runtime/executor.hpp"
#include "harness/splice/program.hpp"

namespace fatkernel::cli {

/// Gives the variables of `code`, which is the program's, the file's values. Returns the file's mix
/// with its __device__ variables borrowed from there.
Mix lend_variables(const MixFile& file, const PtxProgram& program, DeviceCode& code);

/// `compare` for a mix file on the current GPU, with guard bytes around its buffers. It also throws
/// FaultError, naming the task, if a task writes to those.
std::vector<Measurement> measure_file(const MixFile& file, const PtxProgram& program,
                                      std::span<const Strategy> strategies,
                                      const DeviceSpec& device, Settings settings);

}  // namespace fatkernel::cli
