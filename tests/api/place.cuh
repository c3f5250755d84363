#pragma once

#include "tests/api/kernels.hpp"

namespace fatkernel::test {

/// The element that this thread owns, or `size` if it has none. It depends on the delay's
/// arithmetic, so that no access can be moved ahead of that.
__device__ inline unsigned own_place(unsigned size, unsigned delay) {
  const unsigned block = (blockIdx.y * gridDim.x) + blockIdx.x;
  const unsigned index = (((block * blockDim.y) + threadIdx.y) * blockDim.x) + threadIdx.x;
  Word shift = 0;
#pragma unroll 1
  for (unsigned round = 0; round < delay; ++round) shift = mixed(shift + round);
  return index < size ? (index + (shift % size)) % size : size;
}

}  // namespace fatkernel::test
