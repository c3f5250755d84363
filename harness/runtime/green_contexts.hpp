// Streams that run on a set share of the SMs. The driver's functions are looked up at run time, so
// that the programs start where there is no driver.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "harness/model/device_spec.hpp"
#include "harness/runtime/handles.hpp"

struct CUgreenCtx_st;

namespace fatkernel {

/// Sets `sm_groups` and `sms_per_group`, unless the driver cannot split the current device.
void describe_sm_groups(DeviceSpec& device);

/// One of the disjoint parts of the current device. Splits that ask for the same SMs share it, and
/// the latest are kept for later ones.
class GreenContext {
 public:
  /// At its end the kept ones are destroyed. Until then cudaDeviceReset fails.
  struct Scope {
    Scope() = default;
    ~Scope();
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
  };

  /// Throws InputError if the device has too few SMs, and CudaError if the driver refuses.
  static std::vector<GreenContext> split(std::span<const std::size_t> partition_sms);

  /// What the driver says that it gave.
  [[nodiscard]] std::size_t granted_sms() const;
  /// The stream must not outlive the context.
  [[nodiscard]] Stream make_stream() const;

 private:
  std::shared_ptr<CUgreenCtx_st> context_;
};

}  // namespace fatkernel
