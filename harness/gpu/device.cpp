#include "harness/gpu/device.hpp"

#include <algorithm>
#include <limits>

#include <cuda_runtime_api.h>
#include <fmt/core.h>

#include <fatkernel/error.hpp>

#include "harness/gpu/gate.hpp"
#include "harness/gpu/green_contexts.hpp"
#include "harness/gpu/probes.hpp"
#include "harness/model/errors.hpp"

namespace fatkernel {
namespace {

std::string version_text(int version) {
  return fmt::format("{}.{}", version / 1000, version % 1000 / 10);
}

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
      record(start, stream.get());
      launch_empty(stream.get());
      record(stop, stream.get());
    });
    least_us = std::min(least_us, elapsed_us(start.get(), stop.get()));
  }
  return least_us;
}

}  // namespace

DeviceSpec open_device(int index) {
  if (const int count = count_devices(); index >= count) {
    throw InputError(
        fmt::format("there is no GPU {}: this machine's are numbered 0 to {}", index, count - 1));
  }
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, index), "reading the GPU's properties");
  DeviceSpec device{
      .name = properties.name,
      .compute_capability = (properties.major * 10) + properties.minor,
      .sm_count = static_cast<std::size_t>(properties.multiProcessorCount),
      .shared_bytes_per_sm = properties.sharedMemPerMultiprocessor,
      .l2_bytes = static_cast<std::size_t>(properties.l2CacheSize),
      .memory_bytes = properties.totalGlobalMem,
      .registers_per_sm = static_cast<std::size_t>(properties.regsPerMultiprocessor),
      .threads_per_sm = static_cast<std::size_t>(properties.maxThreadsPerMultiProcessor),
      .blocks_per_sm = static_cast<std::size_t>(properties.maxBlocksPerMultiProcessor),
      .reserved_shared_bytes = properties.reservedSharedMemPerBlock};
  try {
    check(cudaSetDevice(index), "opening it");
    device.timer_step_ns = measure_timer_step_ns();
    device.launch_us = measure_launch_us();
    describe_peaks(device);
    describe_sm_groups(device);
  } catch (const CudaError& error) {
    const std::string remedy =
        error.code() == cudaErrorNoKernelImageForDevice
            ? fmt::format("; build with -DCMAKE_CUDA_ARCHITECTURES={}", device.compute_capability)
            : "";
    throw NoGpuError(fmt::format("cannot use the {}: {}{}", device.name, error.what(), remedy));
  }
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
