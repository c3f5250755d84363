// The CUDA calls behind a launch. Nothing here depends on the bodies' types.
// Not for users: any version may change or remove this file.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include <cuda_runtime_api.h>

#include <fatkernel/detail/outside_capture.hpp>
#include <fatkernel/error.hpp>

namespace fatkernel::detail {

/// A number that no other allocation of this process ever has, or 0 if the address is in none.
inline unsigned long long allocation_id(const void* address) {
  if (address == nullptr) return 0;  // compute-sanitizer would report the failed call.
  constexpr int buffer_id = 7;       // CU_POINTER_ATTRIBUTE_BUFFER_ID
  using GetAttribute = int (*)(void* value, int attribute, std::uintptr_t address);
  static const auto get_attribute = [] {
    void* function = nullptr;
    cudaGetDriverEntryPointByVersion("cuPointerGetAttribute", &function, CUDART_VERSION,
                                     cudaEnableDefault);
    return reinterpret_cast<GetAttribute>(function);
  }();
  unsigned long long id = 0;
  return get_attribute(&id, buffer_id, reinterpret_cast<std::uintptr_t>(address)) == 0 ? id : 0;
}

/// A context that ends, as in cudaDeviceReset, frees its memory, and the next one hands out the
/// same addresses. So an address is freed only while it is still the allocation that it was.
struct FreeDeviceMemory {
  unsigned long long id = 0;

  void operator()(void* address) const {
    const OutsideCapture guard;
    if (allocation_id(address) == id) cudaFree(address);
  }
};
struct DestroyStream {
  void operator()(cudaStream_t stream) const { cudaStreamDestroy(stream); }
};
using DeviceMemory = std::unique_ptr<std::byte, FreeDeviceMemory>;
using Stream = std::unique_ptr<CUstream_st, DestroyStream>;

inline DeviceMemory allocate(std::size_t bytes) {
  void* address = nullptr;
  fatkernel::check(cudaMalloc(&address, bytes),
                   "allocating " + std::to_string(bytes) + " bytes on the GPU");
  return {static_cast<std::byte*>(address), {allocation_id(address)}};
}

/// A stream that does not synchronise with the legacy default stream.
inline Stream make_stream() {
  cudaStream_t stream = nullptr;
  fatkernel::check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "creating a stream");
  return Stream(stream);
}

/// Copies `bytes` to new device memory and returns when they are there.
inline DeviceMemory upload(std::span<const std::byte> bytes) {
  const OutsideCapture guard;
  DeviceMemory memory = allocate(bytes.size());
  const Stream stream = make_stream();
  fatkernel::check(cudaMemcpyAsync(memory.get(), bytes.data(), bytes.size(), cudaMemcpyHostToDevice,
                                   stream.get()),
                   "uploading a table");
  fatkernel::check(cudaStreamSynchronize(stream.get()), "uploading a table");
  return memory;
}

inline cudaFuncAttributes attributes_of(const void* kernel) {
  cudaFuncAttributes attributes{};
  fatkernel::check(cudaFuncGetAttributes(&attributes, kernel), "loading a kernel");
  return attributes;
}

inline int device_attribute(cudaDeviceAttr attribute) {
  int device = 0;
  int value = 0;
  fatkernel::check(cudaGetDevice(&device), "finding the current device");
  fatkernel::check(cudaDeviceGetAttribute(&value, attribute, device),
                   "reading the device's limits");
  return value;
}

/// Opts `kernel` in to large shared memory if it needs that. The setting belongs to the function
/// and not to a launch, so it goes to the device's limit and no later call can lower it.
inline void allow_shared_memory(const void* kernel, std::size_t shared_bytes) {
  if (shared_bytes == 0) return;
  const cudaFuncAttributes attributes = attributes_of(kernel);
  if (std::cmp_less_equal(shared_bytes, attributes.maxDynamicSharedSizeBytes)) return;
  const int limit = detail::device_attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin) -
                    static_cast<int>(attributes.sharedSizeBytes);
  if (std::cmp_greater(shared_bytes, limit)) {
    throw std::invalid_argument("a task needs " + std::to_string(shared_bytes) +
                                " bytes of shared memory, and this GPU allows a block " +
                                std::to_string(limit));
  }
  fatkernel::check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, limit),
                   "allowing large shared memory");
}

/// Launches a kernel that has one parameter.
inline void launch_kernel(const void* kernel, const void* parameter, dim3 grid, dim3 block,
                          std::size_t shared_bytes, cudaStream_t stream) {
  const cudaLaunchConfig_t config{grid, block, shared_bytes, stream, nullptr, 0};
  void* parameters[] = {const_cast<void*>(parameter)};
  fatkernel::check(cudaLaunchKernelExC(&config, kernel, parameters), "launching a kernel");
}

template <class T>
std::vector<std::byte> bytes_of(const T& value) {
  const auto bytes = std::as_bytes(std::span(&value, 1));
  return {bytes.begin(), bytes.end()};
}

/// A launch that is ready to queue, with the device memory that it reads.
struct Launch {
  const void* kernel = nullptr;
  std::vector<std::byte> parameter{};  ///< Empty if there is nothing to run.
  dim3 grid{};
  dim3 block{};
  std::size_t shared_bytes = 0;
  DeviceMemory memory{};

  void queue(cudaStream_t stream) const {
    if (parameter.empty()) return;
    detail::launch_kernel(kernel, parameter.data(), grid, block, shared_bytes, stream);
  }
};

}  // namespace fatkernel::detail
