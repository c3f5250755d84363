// A guard for the CUDA calls that a stream capture forbids.
// Not for users: any version may change or remove this file.
#pragma once

#include <cuda_runtime_api.h>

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

}  // namespace fatkernel::detail
