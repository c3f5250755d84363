// The driver's functions, found at run time so that the programs start where there is no driver.
#pragma once

#include <string>

#include <cuda.h>
#include <cuda_runtime_api.h>

#include <fatkernel/error.hpp>

/// Calls a driver function by name, and throws CudaError if it is missing or fails.
#define FATKERNEL_DRIVER_CALL(name, ...)                                                    \
  [&] {                                                                                     \
    static auto* const entry_point = fatkernel::look_up_in_driver<decltype(name)>(#name);   \
    fatkernel::check(static_cast<cudaError_t>(entry_point(__VA_ARGS__)), "calling " #name); \
  }()

/// Likewise, but gives its CUresult, for a call whose failure is an answer.
#define FATKERNEL_DRIVER_TRY(name, ...)                                                   \
  [&] {                                                                                   \
    static auto* const entry_point = fatkernel::look_up_in_driver<decltype(name)>(#name); \
    return entry_point(__VA_ARGS__);                                                      \
  }()

/// For destructors, which must not throw even after a fault.
#define FATKERNEL_DRIVER_CLEAN_UP(name, ...)                                            \
  [&] {                                                                                 \
    void* address = nullptr;                                                            \
    cudaGetDriverEntryPointByVersion(#name, &address, CUDA_VERSION, cudaEnableDefault); \
    if (address != nullptr) reinterpret_cast<decltype(&(name))>(address)(__VA_ARGS__);  \
  }()

namespace fatkernel {

template <class Function>
Function* look_up_in_driver(const char* name) {
  void* address = nullptr;
  check(cudaGetDriverEntryPointByVersion(name, &address, CUDA_VERSION, cudaEnableDefault), name);
  if (address == nullptr) throw CudaError(cudaErrorNotSupported, std::string("finding ") + name);
  return reinterpret_cast<Function*>(address);
}

}  // namespace fatkernel
