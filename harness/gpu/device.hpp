#pragma once

#include <cstddef>
#include <string>

#include "harness/model/device_spec.hpp"

namespace fatkernel {

/// Makes a GPU current and describes it. Throws NoGpuError if there is none or this build cannot
/// run on it, and InputError if there are GPUs but not this one.
DeviceSpec open_device(int index);

std::size_t free_device_bytes();

/// The newest CUDA version that the driver supports, and the version built with, as "13.0".
std::string driver_version();
std::string toolkit_version();

}  // namespace fatkernel
