// Unless its comment says otherwise, a kernel of the corpus handles one element per thread, takes
// any values, and needs buffers as long as its launch has threads.
#pragma once

inline constexpr unsigned full_mask = 0xFFFFFFFF;

__device__ inline unsigned block_threads() { return blockDim.x * blockDim.y * blockDim.z; }

__device__ inline unsigned flat_thread() {
  return threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
}

__device__ inline unsigned flat_block() {
  return blockIdx.x + gridDim.x * (blockIdx.y + gridDim.y * blockIdx.z);
}

__device__ inline unsigned global_index() { return flat_block() * block_threads() + flat_thread(); }

/// Changes with either input, and with their order.
__device__ inline unsigned blend(unsigned a, unsigned b) {
  const unsigned product = (a + 0x9E3779B9) * 0x85EBCA6B;
  return (product ^ (product >> 15)) + b;
}
