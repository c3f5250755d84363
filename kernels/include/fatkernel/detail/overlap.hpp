// A kernel's half of programmatic dependent launch, which needs sm_90. A launch may let the next
// one on its stream start early; that one must then wait before it touches this one's data.
#pragma once

#include <cuda_runtime_api.h>

namespace fatkernel::detail {

/// All false for an ordinary launch.
struct Overlap {
  bool release_first;  ///< The next launch may start once all of this one's blocks have.
  bool wait_first;     ///< Bodies wait for the previous launch to end. That releases the next too.
  bool wait_last;      ///< Bodies do not wait, but this launch ends after the previous one.

  __device__ void on_entry() const {
#if __CUDA_ARCH__ >= 900
    if (release_first) asm volatile("griddepcontrol.launch_dependents;");
#endif
  }

  __device__ void before_body() const {
#if __CUDA_ARCH__ >= 900
    if (wait_first) {
      asm volatile("griddepcontrol.wait; griddepcontrol.launch_dependents;" : : : "memory");
    }
#endif
  }

  /// One block waits for all: every block that waits holds a place on an SM.
  __device__ void on_exit() const {
#if __CUDA_ARCH__ >= 900
    if (wait_last && blockIdx.x + 1 == gridDim.x && blockIdx.y + 1 == gridDim.y &&
        blockIdx.z + 1 == gridDim.z) {
      asm volatile("griddepcontrol.wait;" : : : "memory");
    }
#endif
  }
};

}  // namespace fatkernel::detail
