#include "harness/runtime/device.hpp"

#include <algorithm>
#include <limits>

#include <cuda_runtime_api.h>
#include <fmt/core.h>

#include <fatkernel/error.hpp>

#include "harness/model/errors.hpp"
#include "harness/runtime/gate.hpp"
#include "harness/runtime/green_contexts.hpp"
#include "harness/runtime/probes.hpp"

namespace fatkernel {
namespace {

std::string version_text(int version) {
  return fmt::format("{}.{}", version / 1000, version % 1000 / 10);
}

void describe_peaks(DeviceSpec& device) {
  using detail::device_attribute;
  const int fp32_lanes = device.compute_capability <= 80 ? 64 : 128;  // Per SM.
  device.clock_ghz = device_attribute(cudaDevAttrClockRate) / 1e6;
  device.peak_tflop_per_s =
      2.0 * fp32_lanes * static_cast<double>(device.sm_count) * device.clock_ghz / 1e3;
  const double transfers_per_s = 2e3 * device_attribute(cudaDevAttrMemoryClockRate);
  device.peak_tb_per_s =
      transfers_per_s * device_attribute(cudaDevAttrGlobalMemoryBusWidth) / 8 / 1e12;
}

/// The least of a few, since it goes into a lower bound.
double measure_launch_us() {
  const Stream stream = make_stream();
  const Event start = make_event(cudaEventDefault);
  const Event stop = make_event(cudaEventDefault);
  const Gate gate;
  launch_empty(stream.get());  // Loads it.
  double least_us = std::numeric_limits<double>::max();
  for (int sample = 0; sample < 15; ++sample) {
    (void)gate.hold(stream.get(), std::chrono::milliseconds(2), [&] {
      record_event(start, stream.get());
      launch_empty(stream.get());
      record_event(stop, stream.get());
    });
    least_us = std::min(least_us, elapsed_us(start.get(), stop.get()));
  }
  return least_us;
}

template <class Enter>
DeviceSpec measure_device(int index, Enter enter) {
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, index), "reading the GPU's properties");
  try {
    enter();
    DeviceSpec device = describe_current_device();
    device.name = properties.name;
    device.memory_bytes = properties.totalGlobalMem;
    device.timer_step_ns = measure_timer_step_ns();
    device.launch_us = measure_launch_us();
    describe_sm_groups(device);
    return device;
  } catch (const CudaError& error) {
    const std::string remedy = error.code() == cudaErrorNoKernelImageForDevice
                                   ? fmt::format("; build with -DCMAKE_CUDA_ARCHITECTURES={}{}",
                                                 properties.major, properties.minor)
                                   : "";
    throw NoGpuError(fmt::format("cannot use the {}: {}{}", properties.name, error.what(), remedy));
  }
}

}  // namespace

int count_devices() {
  int count = 0;
  const cudaError_t code = cudaGetDeviceCount(&count);
  if (code == cudaSuccess && count > 0) return count;
  if (code == cudaErrorInsufficientDriver) {
    throw NoGpuError(fmt::format("no usable GPU: there is no NVIDIA driver that supports CUDA {}",
                                 toolkit_version()));
  }
  throw NoGpuError(fmt::format("no usable GPU: {}", cudaGetErrorString(code)));
}

DeviceSpec open_device(int index) {
  if (const int count = count_devices(); index >= count) {
    const std::string seen = count == 1 ? "only GPU 0" : fmt::format("GPUs 0 to {}", count - 1);
    throw InputError(fmt::format("there is no GPU {}: CUDA sees {}", index, seen));
  }
  return measure_device(index, [&] { check(cudaSetDevice(index), "opening it"); });
}

DeviceSpec measure_current_device() {
  int index = 0;
  check(cudaGetDevice(&index), "finding the current GPU");
  return measure_device(index, [] {});
}

DeviceSpec describe_current_device() {
  using detail::device_attribute;
  count_devices();
  const auto size = [](cudaDeviceAttr attribute) {
    return static_cast<std::size_t>(device_attribute(attribute));
  };
  DeviceSpec device{
      .name = "",
      .compute_capability = (device_attribute(cudaDevAttrComputeCapabilityMajor) * 10) +
                            device_attribute(cudaDevAttrComputeCapabilityMinor),
      .sm_count = size(cudaDevAttrMultiProcessorCount),
      .shared_bytes_per_sm = size(cudaDevAttrMaxSharedMemoryPerMultiprocessor),
      .l2_bytes = size(cudaDevAttrL2CacheSize),
      .registers_per_sm = size(cudaDevAttrMaxRegistersPerMultiprocessor),
      .threads_per_sm = size(cudaDevAttrMaxThreadsPerMultiProcessor),
      .blocks_per_sm = size(cudaDevAttrMaxBlocksPerMultiprocessor),
      .reserved_shared_bytes = size(cudaDevAttrReservedSharedMemoryPerBlock)};
  describe_peaks(device);
  return device;
}

void select_device(int index) { check(cudaSetDevice(index), "selecting a GPU"); }

KeepCurrentDevice::KeepCurrentDevice() { check(cudaGetDevice(&index_), "finding the current GPU"); }
KeepCurrentDevice::~KeepCurrentDevice() { cudaSetDevice(index_); }

int copy_engines() { return detail::device_attribute(cudaDevAttrAsyncEngineCount); }

std::size_t free_device_bytes() {
  std::size_t free = 0;
  std::size_t total = 0;
  check(cudaMemGetInfo(&free, &total), "reading the GPU's free memory");
  return free;
}

std::string driver_version() {
  int version = 0;
  check(cudaDriverGetVersion(&version), "reading the driver's version");
  return version_text(version);
}

std::string toolkit_version() { return version_text(CUDART_VERSION); }

}  // namespace fatkernel
