// How fatkernel reports that a CUDA call failed. This header is plain C++17.
#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

#include <cuda_runtime_api.h>

#include <fatkernel/exceptions.hpp>

namespace fatkernel {

/// A CUDA call failed. The message names the action and CUDA's reason.
class CudaError : public Error {
 public:
  /// `action` says what was being done, such as "launching a kernel".
  CudaError(cudaError_t code, std::string_view action)
      : Error(std::string(action) + ": " + cudaGetErrorString(code) + " (" +
              cudaGetErrorName(code) + ")"),
        code_(code) {}

  /// What the call returned.
  [[nodiscard]] cudaError_t code() const { return code_; }

 private:
  cudaError_t code_;
};

/// Unless `code` is cudaSuccess, clears cudaGetLastError and throws CudaError. `action` says what
/// was being done.
inline void check(cudaError_t code, std::string_view action) {
  if (code == cudaSuccess) return;
  cudaGetLastError();  // The exception carries the error now; a later call must not report it.
  throw CudaError(code, action);
}

}  // namespace fatkernel
