#pragma once

#include <cstddef>
#include <string>

#include "harness/model/device_spec.hpp"

namespace fatkernel {

/// Throws NoGpuError if there is none.
int count_devices();

/// Makes a GPU current and describes it. Throws NoGpuError if there is none or this build cannot
/// run on it, and InputError if there are GPUs but not this one.
DeviceSpec open_device(int index);

/// The same for the current context, which stays current.
DeviceSpec measure_current_device();

/// Describes the current GPU from its attributes alone, so it launches nothing. It leaves out the
/// name, the memory's size, the SM groups and what is measured. Throws NoGpuError if there is none.
DeviceSpec describe_current_device();

/// Makes a GPU that has been opened current for this thread.
void select_device(int index);

/// When it ends, the GPU that is current now is current again.
class KeepCurrentDevice {
 public:
  KeepCurrentDevice();
  ~KeepCurrentDevice();
  KeepCurrentDevice(const KeepCurrentDevice&) = delete;
  KeepCurrentDevice& operator=(const KeepCurrentDevice&) = delete;

 private:
  int index_ = 0;
};

std::size_t free_device_bytes();

/// How many copies the current GPU says that it can make beside its kernels.
int copy_engines();

/// The newest CUDA version that the driver supports, and the version built with, as "13.0".
std::string driver_version();
std::string toolkit_version();

}  // namespace fatkernel
