// Small memsets and copies as kernels, so that they can be fused and overlapped like any other.
#pragma once

#include <optional>

#include "harness/import/cuda_graph/known_memory.hpp"
#include "harness/model/device_spec.hpp"
#include "harness/ptx/kernels.hpp"

namespace fatkernel {

void add_transfer_kernels(PtxKernels& kernels, const DeviceSpec& device);

/// A launch of one of those that does the same. Nothing for any other work, and unless the memory
/// is the GPU's own and a few blocks can do it with one access for each thread.
std::optional<KernelLaunch> as_kernel(const Task::Work& work, const KnownMemory& memory);

}  // namespace fatkernel
