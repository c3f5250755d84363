#include "harness/gpu/device.hpp"

#include <cuda_runtime_api.h>
#include <fmt/core.h>

#include <fatkernel/error.hpp>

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

}  // namespace

DeviceSpec open_device(int index) {
  if (const int count = count_devices(); index >= count) {
    throw InputError(
        fmt::format("there is no GPU {}: this machine's are numbered 0 to {}", index, count - 1));
  }
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, index), "reading the GPU's properties");
  DeviceSpec device{.name = properties.name,
                    .compute_capability = (properties.major * 10) + properties.minor,
                    .sm_count = static_cast<std::size_t>(properties.multiProcessorCount),
                    .shared_bytes_per_sm = properties.sharedMemPerMultiprocessor,
                    .l2_bytes = static_cast<std::size_t>(properties.l2CacheSize),
                    .memory_bytes = properties.totalGlobalMem};
  try {
    check(cudaSetDevice(index), "opening it");
    device.timer_step_ns = measure_timer_step_ns();
  } catch (const CudaError& error) {
    const std::string remedy =
        error.code() == cudaErrorNoKernelImageForDevice
            ? fmt::format("; build with -DCMAKE_CUDA_ARCHITECTURES={}", device.compute_capability)
            : "";
    throw NoGpuError(fmt::format("cannot use the {}: {}{}", device.name, error.what(), remedy));
  }
  return device;
}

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
