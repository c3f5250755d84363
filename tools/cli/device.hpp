#pragma once

#include <optional>

#include "harness/model/device_spec.hpp"

namespace fatkernel::cli {

/// The GPU. If there is none, it says on standard error that a nominal H100 will be planned for.
/// Throws InputError if there are GPUs but not this one.
std::optional<DeviceSpec> find_gpu(int index);

/// That GPU, or else the nominal H100.
DeviceSpec planning_device(int index = 0);

}  // namespace fatkernel::cli
