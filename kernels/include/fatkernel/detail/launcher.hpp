// The CUDA calls behind a launch. Nothing here depends on the bodies' types.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <utility>

#include <cuda_runtime_api.h>

#include <fatkernel/detail/lookup.hpp>
#include <fatkernel/detail/table.hpp>
#include <fatkernel/dispatch.hpp>
#include <fatkernel/error.hpp>

namespace fatkernel::detail {

/// While it lives, this thread may allocate, copy and free without spoiling a stream capture.
class OutsideCapture {
 public:
  OutsideCapture() { cudaThreadExchangeStreamCaptureMode(&mode_); }
  ~OutsideCapture() { cudaThreadExchangeStreamCaptureMode(&mode_); }
  OutsideCapture(const OutsideCapture&) = delete;
  OutsideCapture& operator=(const OutsideCapture&) = delete;

 private:
  cudaStreamCaptureMode mode_ = cudaStreamCaptureModeRelaxed;
};

struct FreeDeviceMemory {
  void operator()(void* address) const {
    const OutsideCapture guard;
    cudaFree(address);
  }
};
struct DestroyStream {
  void operator()(cudaStream_t stream) const { cudaStreamDestroy(stream); }
};
using DeviceMemory = std::unique_ptr<std::byte, FreeDeviceMemory>;
using Stream = std::unique_ptr<CUstream_st, DestroyStream>;

inline DeviceMemory allocate(std::size_t bytes) {
  void* address = nullptr;
  check(cudaMalloc(&address, bytes), "allocating " + std::to_string(bytes) + " bytes on the GPU");
  return DeviceMemory(static_cast<std::byte*>(address));
}

/// A stream that does not synchronise with the legacy default stream.
inline Stream make_stream() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "creating a stream");
  return Stream(stream);
}

/// Copies `bytes` to new device memory and returns when they are there.
inline DeviceMemory upload(std::span<const std::byte> bytes) {
  const OutsideCapture guard;
  DeviceMemory memory = allocate(bytes.size());
  const Stream stream = make_stream();
  check(cudaMemcpyAsync(memory.get(), bytes.data(), bytes.size(), cudaMemcpyHostToDevice,
                        stream.get()),
        "uploading a table");
  check(cudaStreamSynchronize(stream.get()), "uploading a table");
  return memory;
}

inline cudaFuncAttributes attributes_of(const void* kernel) {
  cudaFuncAttributes attributes{};
  check(cudaFuncGetAttributes(&attributes, kernel), "loading a kernel");
  return attributes;
}

/// Opts `kernel` in to large shared memory if it needs that. The setting belongs to the function
/// and not to a launch, so it goes to the device's limit and no later call can lower it.
inline void allow_shared_memory(const void* kernel, std::size_t shared_bytes) {
  if (shared_bytes == 0) return;
  const cudaFuncAttributes attributes = attributes_of(kernel);
  if (std::cmp_less_equal(shared_bytes, attributes.maxDynamicSharedSizeBytes)) return;
  int device = 0;
  int limit = 0;
  check(cudaGetDevice(&device), "finding the current device");
  check(cudaDeviceGetAttribute(&limit, cudaDevAttrMaxSharedMemoryPerBlockOptin, device),
        "reading the shared memory limit");
  limit -= static_cast<int>(attributes.sharedSizeBytes);
  if (std::cmp_greater(shared_bytes, limit)) {
    throw std::invalid_argument("a task needs " + std::to_string(shared_bytes) +
                                " bytes of shared memory, and this GPU allows a block " +
                                std::to_string(limit));
  }
  check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, limit),
        "allowing large shared memory");
}

/// Launches a kernel that has one parameter.
inline void launch_kernel(const void* kernel, const void* parameter, dim3 grid, dim3 block,
                          std::size_t shared_bytes, cudaStream_t stream) {
  void* parameters[] = {const_cast<void*>(parameter)};
  check(cudaLaunchKernel(kernel, grid, block, parameters, shared_bytes, stream),
        "launching a kernel");
}

/// A kernel that takes a TableView, and the table it runs.
class FatLauncher {
 public:
  FatLauncher(const void* kernel, const TableBuilder& table, Dispatch dispatch)
      : kernel_(kernel),
        blocks_(table.blocks()),
        threads_(table.threads()),
        shared_bytes_(table.shared_bytes()) {
    if (blocks_ == 0) return;
    const cudaFuncAttributes attributes = attributes_of(kernel);
    if (std::cmp_greater(threads_, attributes.maxThreadsPerBlock)) {
      throw std::invalid_argument(
          "fat kernel: a task has " + std::to_string(threads_) + " threads per block, but only " +
          std::to_string(attributes.maxThreadsPerBlock) + " fit with the " +
          std::to_string(attributes.numRegs) +
          " registers of the hungriest body; launch that body apart, or give every body a lower "
          "max_registers");
    }
    allow_shared_memory(kernel, shared_bytes_);
    memory_ = upload(table.image(dispatch));
    view_ = table.view(memory_.get(), dispatch);
  }

  void launch(cudaStream_t stream) const {
    if (memory_) launch_kernel(kernel_, &view_, blocks_, threads_, shared_bytes_, stream);
  }

 private:
  const void* kernel_;
  std::uint32_t blocks_;
  std::uint32_t threads_;
  std::size_t shared_bytes_;
  DeviceMemory memory_;
  TableView view_{};
};

}  // namespace fatkernel::detail
